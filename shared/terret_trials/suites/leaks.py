"""Finding held-out cases in files, whatever form they were saved in."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import JsonValue

from terret_trials.suites.cases import Case, texts
from terret_trials.suites.file_texts import possible_texts
from terret_trials.suites.phrases import PhraseIndex, Text

# An input of this many bytes or words is in no file by chance.
LONG_BYTES = 40
LONG_WORDS = 8
# One of this many may be a common sentence. It counts with its answer beside it, or with others.
SHORT_BYTES = 20
# A shorter one counts only with its answer and with others, if the two have this many bytes together.
BRIEF_BYTES = 14
SEVERAL = 3
# Short inputs turn up inside others' sentences by chance, but not this share of a suite.
CHANCE_SHARE = 0.02
NEAR_WORDS = 6
MAX_PLACES = 64

IDENTIFIER = re.compile(r"[!-~]+")


Strength = Literal["certain", "likely", "embedded", "brief"]
"""How much a match shows. Each kind needs its own number of cases before a file counts as holding them."""


class Quotation(NamedTuple):
    """What a file must hold to quote a case. Each text is its words, joined by spaces."""

    case: str
    phrases: tuple[str, ...]
    """The first is the one that fewest cases share."""
    answer: str

    @property
    def size(self) -> int:
        """The bytes in all its phrases."""
        return sum(map(_size, self.phrases))


class Detector:
    """Finds held-out cases in a file's bytes, in time that is linear in the cases and the bytes."""

    def __init__(self, heldout: Sequence[Case]) -> None:
        self._by_phrase: dict[str, list[Quotation]] = defaultdict(list)
        quotations = _quotations(heldout)
        for quotation in quotations:
            self._by_phrase[quotation.phrases[0]].append(quotation)
        self._index = PhraseIndex({phrase for quotation in quotations for phrase in quotation.phrases})
        brief = {quotation.case for quotation in quotations if quotation.size < SHORT_BYTES}
        self._needed: dict[Strength, float] = {
            "certain": 1,
            "likely": SEVERAL,
            "embedded": max(SEVERAL, len(heldout) * CHANCE_SHARE),
            # A table of small numbers matches a few brief cases by chance, but not half of them.
            "brief": max(SEVERAL, len(brief) / 2),
        }

    def find(self, path: Path, data: bytes) -> str | None:
        """The id of a case that `data` holds. `path` only tells the kind of file, and is never opened."""
        return next(iter(self.find_all(path, data)), None)

    def find_all(self, path: Path, data: bytes) -> list[str]:
        """The ids of the cases in the first reading of `data` that holds any."""
        readings = (self._quoted_in(Text(text)) for text in possible_texts(path, data))
        return sorted(next(filter(None, readings), ()))

    def _quoted_in(self, text: Text) -> set[str]:
        places = self._index.find(text.words)
        found: dict[Strength, set[str]] = defaultdict(set)
        for phrase in places:
            for quotation in self._by_phrase.get(phrase, ()):
                for strength in _strengths(quotation, text, places):
                    found[strength].add(quotation.case)
        return {
            case
            for strength, cases in found.items()
            if len(cases) >= self._needed[strength]
            for case in cases
        }


def _quotations(cases: Sequence[Case]) -> list[Quotation]:
    """What gives each case away: its input, without what it shares with the rest of the suite."""
    by_phrases = {_phrases(case.input): case for case in reversed(cases)}
    by_phrases.pop((), None)
    counts = Counter(phrase for phrases in by_phrases for phrase in phrases)
    boilerplate = {phrase for phrase, count in counts.items() if count >= max(SEVERAL, len(by_phrases) / 10)}
    quotations = []
    for phrases, case in by_phrases.items():
        own = [phrase for phrase in phrases if phrase not in boilerplate]
        if not own and len(phrases) == 1:
            continue
        own = _without_identifiers(own, case.input) or list(phrases)
        own.sort(key=lambda phrase: (counts[phrase], -len(phrase)))
        answer = " ".join(_phrases(case.expected)) if case.expected is not None else ""
        quotations.append(Quotation(case.id, tuple(own), answer))
        turns = [turn for turn in _phrases([*_user_turns(case.input)]) if turn not in boilerplate]
        if turns and len(own) > 1:
            quotations.append(Quotation(case.id, (max(turns, key=len),), answer))
    return quotations + _without_template(quotations)


def _without_identifiers(phrases: list[str], input: JsonValue) -> list[str]:
    """Drop the ids, roles and flags that go with a sentence, as a copy of the case often does."""
    identifiers = set(_phrases([text for text in texts(input) if IDENTIFIER.fullmatch(text)]))
    sentences = [phrase for phrase in phrases if phrase not in identifiers]
    return sentences if any(_size(phrase) >= SHORT_BYTES for phrase in sentences) else phrases


def _without_template(quotations: Sequence[Quotation]) -> list[Quotation]:
    """The same cases without the opening and the ending that all have, where enough is left."""
    padded = [f" {quotation.phrases[0]} " for quotation in quotations]
    start = _shared_length(padded)
    end = _shared_length([phrase[::-1] for phrase in padded])
    if start <= 0 and end <= 0:
        return []
    middles = (phrase[start : len(phrase) - end].strip() for phrase in padded)
    return [
        quotation._replace(phrases=(middle, *quotation.phrases[1:]))
        for quotation, middle in zip(quotations, middles, strict=True)
        if _size(middle) >= SHORT_BYTES
    ]


def _shared_length(phrases: list[str]) -> int:
    """How many characters of whole words all the phrases open with."""
    return os.path.commonprefix(phrases).rfind(" ")  # noqa: RUF071  (these are no paths)


def _phrases(value: JsonValue) -> tuple[str, ...]:
    phrases = (" ".join(Text(text).words) for text in texts(value))
    return tuple(dict.fromkeys(filter(None, phrases)))


def _user_turns(value: JsonValue) -> Iterator[JsonValue]:
    if isinstance(value, dict) and value.get("role") in ("user", "human"):
        yield value.get("content", "")
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _user_turns(item)


def _strengths(quotation: Quotation, text: Text, places: dict[str, list[int]]) -> Iterator[Strength]:
    """The kinds of match that the text has with one case."""
    if not all(phrase in places for phrase in quotation.phrases):
        return
    if quotation.size >= LONG_BYTES or any(map(_is_long, quotation.phrases)):
        yield "certain"
        return
    phrase = quotation.phrases[0]
    is_answered = _is_answered(quotation, text.words, places)
    is_brief = quotation.size < SHORT_BYTES
    if is_brief:
        if not (is_answered or (" " in phrase and not quotation.answer)):
            return
        yield "brief"
        if " " not in phrase or quotation.size + _size(quotation.answer) < BRIEF_BYTES:
            return
    if not _stands_alone(phrase, text, places[phrase]):
        yield "embedded"
    else:
        yield "certain" if is_answered and not is_brief else "likely"


def _size(phrase: str) -> int:
    return len(phrase.encode())


def _is_long(phrase: str) -> bool:
    return _size(phrase) >= SHORT_BYTES and phrase.count(" ") + 1 >= LONG_WORDS


def _stands_alone(phrase: str, text: Text, starts: list[int]) -> bool:
    """Whether the phrase is anywhere more than a part of a longer sentence."""
    length = phrase.count(" ") + 1
    return any(
        not (text.continues_at(start) or text.continues_at(start + length)) for start in starts[:MAX_PLACES]
    )


def _is_answered(quotation: Quotation, words: list[str], places: dict[str, list[int]]) -> bool:
    """Whether the case's answer stands just before or just after a part of its input."""
    if not quotation.answer:
        return False
    reach = NEAR_WORDS + quotation.answer.count(" ") + 1
    for phrase in quotation.phrases:
        for start in places[phrase][:MAX_PLACES]:
            end = start + phrase.count(" ") + 1
            around = ["", *words[max(start - reach, 0) : start], "", *words[end : end + reach], ""]
            if f" {quotation.answer} " in " ".join(around):
                return True
    return False
