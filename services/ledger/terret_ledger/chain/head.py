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
    """The log's name in each epoch, oldest first. An epoch begins when a restore has lost signed entries."""
    size: int = 0
    peaks: tuple[bytes, ...] = ()
    """The roots of the Merkle tree's complete subtrees."""
    previous: str = NO_PREVIOUS
    """The hash of the last entry, which the next one links to."""
    time: str = ""
    tally: int = 0
    """The number of governance entries, which are all but those from the preferences service."""
    keys: tuple[str, ...] = ()
    """The public keys that the log last recorded as its signers."""
    witnessed: bool = False
    """Whether the gate, as the log's witness, has ever answered for it."""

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
