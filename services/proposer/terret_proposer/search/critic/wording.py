"""Splits an edit's text into the sentences and words that the critic's checks read."""

import re

from terret.api.proposer import Change

NEGATION = re.compile(r"\b(not|never|no|avoid|without)\b|n't\b", re.IGNORECASE)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def new_sentences(change: Change) -> list[str]:
    """The sentences that a change brings in."""
    before = SENTENCE_END.split(str(change.old).strip())
    after = SENTENCE_END.split(str(change.new).strip())
    return [sentence.strip() for sentence in after if sentence not in before]


def long_words(text: str) -> list[str]:
    """The words of four letters or more, in lower case."""
    return re.findall(r"[^\W\d_]{4,}", text.lower())


def stem(word: str) -> str:
    """The start of a word, which most of its forms share."""
    return word[:5]


def stems(text: str) -> set[str]:
    """The stems of a text's long words."""
    return {stem(word) for word in long_words(text)}


def normalized(text: str) -> str:
    """Words and marks in lower case with one space around each, so that no match begins inside a word."""
    tokens = re.findall(r"\w+|[^\w\s]", text.casefold().rstrip(" \r\n.?!"))
    return f" {' '.join(tokens)} "
