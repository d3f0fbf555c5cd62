"""The C2SP formats: `signed-note`, `tlog-checkpoint`, `tlog-cosignature` and `tlog-proof`."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from terret.errors import Invalid

SIGNATURE = b"\1"
COSIGNATURE = b"\4"
NAME_PATTERN = r"[!-*,-~]+"
"""Printable ASCII with no space and no plus."""

_NOTE = re.compile(r"((?:[^\0-\x1f]+\n)+)\n((?:— \S+ [A-Za-z0-9+/]+=*\n){1,100})")
_CHECKPOINT = re.compile(r"(.+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n")
_KEY = re.compile(rf"({NAME_PATTERN})\+[0-9a-f]{{8}}\+([A-Za-z0-9+/]{{44}})")


def b64(data: bytes) -> str:
    """Standard Base64, as text."""
    return b64encode(data).decode()


class Key(NamedTuple):
    """A verifier key. `material` is the kind of signature in one byte, then the Ed25519 public key."""

    name: str
    material: bytes

    @classmethod
    def parse(cls, text: str) -> "Key":
        """A key from its text, `NAME+ID+KEY`."""
        found = _KEY.fullmatch(text)
        key = cls(found[1], b64decode(found[2])) if found else None
        if key is None or str(key) != text:
            raise Invalid("This is not a verifier key, which reads NAME+ID+KEY, or it is damaged.")
        return key

    @property
    def id(self) -> bytes:
        """The four bytes that begin each of its signatures."""
        return sha256(self.name.encode() + b"\n" + self.material).digest()[:4]

    @property
    def is_witness(self) -> bool:
        """Whether it makes cosignatures."""
        return self.material.startswith(COSIGNATURE)

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64(self.material)}"

    def verifies(self, line: str, text: str) -> bool:
        """Whether a signature line is this key's, on this text."""
        _, name, encoded = line.split(" ")
        try:
            signature = b64decode(encoded)
            if (name, signature[:4], encoded) != (self.name, self.id, b64(signature)):
                return False
            stamp = signature[4:12] if self.is_witness else b""
            public = Ed25519PublicKey.from_public_bytes(self.material[1:])
            public.verify(signature[4 + len(stamp) :], _message(text, stamp))
        except (ValueError, InvalidSignature):
            return False
        return True


class Signer:
    """Signs notes with one Ed25519 key."""

    def __init__(self, name: str, seed: bytes, kind: bytes = SIGNATURE) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = Key(name, kind + self._private.public_key().public_bytes_raw())

    def sign(self, text: str, seconds: int | None = None) -> str:
        """A signature line. A cosignature states its time."""
        stamp = b"" if seconds is None else seconds.to_bytes(8)
        signature = self._private.sign(_message(text, stamp))
        return f"— {self.key.name} {b64(self.key.id + stamp + signature)}"


class Note(NamedTuple):
    """A text and its signature lines."""

    text: str
    signatures: Sequence[str]

    @classmethod
    def parse(cls, note: str) -> "Note":
        """A note from its text. This checks no signature."""
        found = _NOTE.fullmatch(note)
        if not found:
            raise Invalid("This is not a signed note: lines of text, an empty line, then signatures.")
        return cls(found[1], found[2].splitlines())

    def __str__(self) -> str:
        return self.text + "\n" + "".join(f"{line}\n" for line in self.signatures)

    def signed_by(self, keys: Iterable[Key]) -> list[Key]:
        """Those of the keys that signed it. Other signatures are ignored, which is how keys rotate."""
        return [key for key in keys if any(key.verifies(line, self.text) for line in self.signatures)]


class Checkpoint(NamedTuple):
    """A log's name, size and root hash."""

    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        """A checkpoint from a note's text, or from a whole note. This checks no signature."""
        found = _CHECKPOINT.match(text)
        if not found:
            raise Invalid("This is not a checkpoint: an origin, a size and a root hash, a line each.")
        return cls(found[1], int(found[2]), b64decode(found[3]))

    def __str__(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64(self.root)}\n"


def tlog_proof(index: int, proof: Iterable[bytes], checkpoint: Note) -> str:
    """An inclusion proof and its checkpoint, as one file."""
    return "\n".join(["c2sp.org/tlog-proof@v1", f"index {index}", *map(b64, proof), "", str(checkpoint)])


def _message(text: str, stamp: bytes) -> bytes:
    return (f"cosignature/v1\ntime {int.from_bytes(stamp)}\n{text}" if stamp else text).encode()
