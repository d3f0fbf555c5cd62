"""Where the log stands, and how that is stored so that only the service can change it."""

import hmac
from typing import Generic, TypeVar

import msgspec

from terret.ledger import merkle
from terret.ledger.entry import NO_PREVIOUS, encode
from terret.ledger.notes import Checkpoint

T = TypeVar("T")


class Head(msgspec.Struct, frozen=True):
    """Where the log stands. It is stored in the transaction of each append, and signed only after it."""

    origins: tuple[str, ...] = ()
    """One for each epoch."""
    size: int = 0
    peaks: tuple[bytes, ...] = ()
    previous: str = NO_PREVIOUS
    time: str = ""
    tally: int = 0
    keys: tuple[str, ...] = ()
    witnessed: bool = False

    @property
    def root(self) -> bytes:
        """The Merkle root over all entries."""
        return merkle.join(self.peaks)

    @property
    def checkpoint(self) -> Checkpoint:
        """What is signed for this head."""
        return Checkpoint(self.origins[-1] if self.origins else "terret/empty", self.size, self.root)


class MacCodec(Generic[T]):
    """JSON with an HMAC, so that only a holder of the service's secret can change it unnoticed."""

    def __init__(self, key: bytes, kind: type[T]) -> None:
        self._key = key
        self._decoder = msgspec.json.Decoder(kind)

    def encode(self, value: T) -> bytes:
        """The MAC, a new line, then the JSON."""
        data = encode(value)
        return self._mac(data) + b"\n" + data

    def decode(self, stored: bytes) -> T | None:
        """The value, or None if its MAC is wrong."""
        mac, _, data = stored.partition(b"\n")
        return self._decoder.decode(data) if hmac.compare_digest(mac, self._mac(data)) else None

    def _mac(self, data: bytes) -> bytes:
        return hmac.digest(self._key, data, "sha256").hex().encode()
