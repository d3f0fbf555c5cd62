"""Text as lower-case words. It is done on bytes, since every choice pays for it."""

import re
import unicodedata
from functools import lru_cache

_BLANKS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_NON_ASCII = re.compile(r"[^\0-\x7f]")
_MARKS = dict(zip("‘’“”«»—–。、", '\'\'"""";-.,', strict=True))
_WORD_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])"
)


def plain(text: str) -> bytes:
    """The text without accents, and with ASCII punctuation. Latin letters keep their case."""
    if not text.isascii():  # most often for a typographic mark alone, which this is the quickest to find
        text = text.replace("’", "'").replace("—", ";").replace("“", '"').replace("”", '"')
    if not text.isascii():
        text = _NON_ASCII.sub(lambda match: _fold(match[0]), text)
    return text.encode()


def blank_marks(text: bytes) -> bytes:
    """Plain text in lower case, with a space for each mark, so that every word keeps its place."""
    return text.translate(_BLANKS)


def words(text: str) -> list[bytes]:
    """The text's words, in lower case and without accents."""
    return blank_marks(plain(text)).split()


def spaced(name: str) -> str:
    """`HouseBrew` and `house_brew` as two words."""
    return _WORD_BOUNDARY.sub(" ", name).replace("_", " ")


@lru_cache(4_096)
def _fold(character: str) -> str:
    """A character without its accents, or a space for one that is no part of a word or of punctuation."""
    if character in _MARKS:
        return _MARKS[character]
    if unicodedata.category(character)[0] not in "LMNP":
        return " "
    parts = [
        part for part in unicodedata.normalize("NFKD", character) if unicodedata.category(part)[0] != "M"
    ]
    folded = "".join(part if part.isascii() else part.casefold() if part.isalnum() else " " for part in parts)
    # Chinese and Japanese put no space between words, so each character stands as one.
    return f" {folded} " if unicodedata.east_asian_width(character) == "W" else folded
