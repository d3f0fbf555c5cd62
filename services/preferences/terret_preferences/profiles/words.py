"""A user's own words for their `other` preferences. No event holds them."""

import msgspec

Words = dict[str, str]
"""By the id of each preference. They outlast its ending, so that this can be undone."""


def encode_words(words: Words) -> bytes | None:
    """The words as `users.words` holds them."""
    return msgspec.msgpack.encode(words) if words else None


def decode_words(stored: bytes | None) -> Words:
    """The words in `users.words`."""
    return msgspec.msgpack.decode(stored, type=Words) if stored else {}
