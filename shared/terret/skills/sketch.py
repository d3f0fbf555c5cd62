"""A query's words as a small set of hashed bits, by which queries are compared with no text kept."""

import zlib

from terret.skills.vocabulary import FILLER
from terret.skills.words import words

SKETCH_BYTES = 24
_BITS = 8 * SKETCH_BYTES


def sketch_of(query: str | bytes) -> int:
    """The sketch of a query's text, or the one that a digest holds."""
    if isinstance(query, bytes):
        return int.from_bytes(query[:SKETCH_BYTES])
    sketch = 0
    for word in words(query):
        if word not in FILLER:
            sketch |= 1 << (zlib.crc32(word) % _BITS)
    return sketch
