"""Searching a text for many phrases at once, by their words alone."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from terret_trials.suites.writing_systems import UNSPACED

WORD = re.compile(rf"[^\W_{UNSPACED}]+|(?=\w)[{UNSPACED}]")
# As JSON, YAML and Python write them. Text that was encoded twice has more backslashes.
ESCAPE = re.compile(r"\\{1,8}(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U(000[0-9a-fA-F]{5})|[nrt])")
CONTINUED_LINE = re.compile(r"\\\r?\n[ \t]*")

BASE = 0x9E3779B97F4A7C15
INVERSE = pow(BASE, -1, 2**64)

Hashes = NDArray[np.uint64]
Places = NDArray[np.intp]


class Text:
    """A text as its words, without escapes, letter case or punctuation. An unspaced script gives letters."""

    def __init__(self, text: str) -> None:
        text = ESCAPE.sub(_unescaped, CONTINUED_LINE.sub("", html.unescape(text)))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins escaped surrogates
        self._text = unicodedata.normalize("NFKC", text)
        self._written: list[str] = WORD.findall(self._text)
        self.words: list[str] = list(map(str.casefold, self._written))

    def continues_at(self, place: int) -> bool:
        """Whether the word at `place` carries on the sentence of the word before it."""
        if not 0 < place < len(self.words) or self._gaps[place] not in (" ", ", "):
            return False
        return self._written[place].islower() or self._written[place] == "I"

    @cached_property
    def _gaps(self) -> list[str]:
        return WORD.split(self._text)


class PhraseIndex:
    """Finds phrases, each given as its words joined by spaces, with rolling hashes (Rabin-Karp).

    Phrases are grouped by the largest power of two that their length reaches, and looked for first by that
    many words. A place that passes has at most as many lengths to try as it has matched words, so time stays
    linear however many phrases share a template.
    """

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases: dict[int, str] = {}
        self._lengths: dict[int, set[int]] = defaultdict(set)
        openings = []
        powers = _powers(BASE, 0)
        for phrase in phrases:
            hashes = _word_hashes(phrase.split())
            if len(hashes) > len(powers):
                powers = _powers(BASE, 2 * len(hashes))
            sums = np.cumsum(hashes * powers[: len(hashes)])
            opening = 2 ** (len(hashes).bit_length() - 1)
            openings.append(sums[opening - 1])
            self._lengths[opening].add(len(hashes))
            self._phrases[int(sums[-1])] = phrase
        self._openings = np.unique(np.array(openings, np.uint64))
        self._wholes = np.array(sorted(self._phrases), np.uint64)

    def find(self, text: Sequence[str]) -> dict[str, list[int]]:
        """Each phrase that is among the words of `text`, with the places where it starts."""
        sums = np.zeros(len(text) + 1, np.uint64)
        np.cumsum(_word_hashes(text) * _powers(BASE, len(text)), out=sums[1:])
        inverses = _powers(INVERSE, len(text))

        def matching(starts: Places, length: int, known: Hashes) -> tuple[Places, Hashes]:
            starts = starts[starts + length <= len(text)]
            hashes = (sums[starts + length] - sums[starts]) * inverses[starts]
            is_known = known.take(known.searchsorted(hashes), mode="clip") == hashes
            return starts[is_known], hashes[is_known]

        found = defaultdict(list)
        for opening, lengths in self._lengths.items():
            candidates, _ = matching(np.arange(len(text)), opening, self._openings)
            for length in lengths if candidates.size else ():
                starts, hashes = matching(candidates, length, self._wholes)
                for start, whole in zip(starts.tolist(), hashes.tolist(), strict=True):
                    found[self._phrases[whole]].append(start)
        return dict(found)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[escape.lastindex], 16)) if escape.lastindex else " "


def _word_hashes(text: Sequence[str]) -> Hashes:
    return np.fromiter(map(hash, text), np.int64, len(text)).view(np.uint64)


def _powers(base: int, count: int) -> Hashes:
    """The first powers of `base`, from 1, modulo 2**64."""
    factors = np.full(count, base, np.uint64)
    factors[:1] = 1
    return np.cumprod(factors)
