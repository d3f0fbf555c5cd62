"""Where a request names a skill, in any letter case and with any spacing or punctuation."""

import re
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import NamedTuple

from terret.skills.catalogue import Domain
from terret.skills.stance import Form, Stance, read_stances
from terret.skills.vocabulary import EVERYDAY, FILLER
from terret.skills.words import blank_marks, spaced, words

MAX_MENTIONS = 32
MIN_SHORT_LETTERS = 3
_WORD = re.compile(rb"\S+")
_LOWER_CASE_WORD = re.compile(r"(?<![\w./@-])[a-z]+\b(?![./]\w)")
_SUBTITLE = re.compile(r"\s+[-–—|]\s+|:\s|\s*\(|\s+by\s+")
_AFFIXES = re.compile(
    r"(?i)^(?:the|mcp)[\W_]+|(?:[\W_]+(?:apis?|app|skill|tool|service|mcp|v?\d[\d.]*))+\W*$"
)


class Spelling(NamedTuple):
    """One way to write a skill's name."""

    domain: Domain
    skill_index: int
    form: Form
    words: list[bytes]


class Mention(NamedTuple):
    """A skill's name in a request."""

    domain: Domain
    skill_index: int
    stance: Stance
    span: tuple[int, int]

    @property
    def skill(self) -> str:
        """The skill's name in the catalogue."""
        return self.domain.names[self.skill_index]


class _Match(NamedTuple):
    first_word: int
    last_word: int
    spellings: list[Spelling]


class NameIndex:
    """The names of some domains' skills, by their letters alone."""

    def __init__(self, domains: Iterable[Domain]) -> None:
        self._spellings: dict[bytes, list[Spelling]] = {}
        self._prefixes: set[bytes] = set()
        for domain in domains:
            for spelling in _spellings(domain):
                self._spellings.setdefault(b"".join(spelling.words), []).append(spelling)
                self._prefixes.update(accumulate(spelling.words))
        for letters, spellings in self._spellings.items():
            # A short form gives way to a real name, and is no use where it could mean two skills.
            if len(spellings) > 1:
                self._spellings[letters] = [whole for whole in spellings if whole.form is not Form.SHORT]

    def find(self, text: bytes) -> list[Mention]:
        """The mentions in plain text. Where names overlap, the longest counts."""
        blanked = blank_marks(text)
        said = blanked.split()
        if self._prefixes.isdisjoint(said):
            return []
        matches = self._matches(said)[-MAX_MENTIONS:]
        if not matches:
            return []
        positions = list(islice(_WORD.finditer(blanked), matches[-1].last_word + 1))
        spans = [(positions[match.first_word].start(), positions[match.last_word].end()) for match in matches]
        stances = read_stances(text, spans, [match.spellings[0].form for match in matches])
        return [
            Mention(spelling.domain, spelling.skill_index, stance, span)
            for match, stance, span in zip(matches, stances, spans, strict=True)
            for spelling in match.spellings
        ]

    def _matches(self, said: list[bytes]) -> list[_Match]:
        matches: list[_Match] = []
        for first, word in enumerate(said):
            if word not in self._prefixes or (matches and first <= matches[-1].last_word):
                continue
            if match := self._longest_match(said, first):
                matches.append(match)
        return matches

    def _longest_match(self, said: list[bytes], first: int) -> _Match | None:
        longest = None
        letters = b""
        for last in range(first, len(said)):
            letters += said[last]
            if letters not in self._prefixes:
                break
            if spellings := self._spellings.get(letters):
                longest = _Match(first, last, spellings)
        return longest


def _spellings(domain: Domain) -> list[Spelling]:
    """Each skill's name, its aliases and its short forms."""
    texts = [text for skill in domain.skills.values() for text in (skill.description, *skill.examples)]
    topics = {word for text in texts for word in words(text)}
    # A word that the domain's own texts write in lower case is an everyday one there.
    everyday = {word.encode() for text in texts for word in _LOWER_CASE_WORD.findall(text)}
    everyday.update(EVERYDAY, FILLER, words(domain.name))
    spellings: list[Spelling] = []
    for index, (name, skill) in enumerate(domain.skills.items()):
        forms = dict.fromkeys(_short_forms(name), Form.SHORT)
        for whole in (name, *skill.aliases):
            is_topic = whole.islower() and whole.encode() in topics
            forms[whole] = Form.EVERYDAY if is_topic or everyday.issuperset(words(whole)) else Form.COINED
        by_letters = {}
        for written, form in forms.items():
            if parts := words(spaced(written)):
                by_letters[b"".join(parts)] = Spelling(domain, index, form, parts)
        spellings += by_letters.values()
    return spellings


def _short_forms(name: str) -> list[str]:
    """A name without its subtitle or a suffix such as "API", where what is left is distinctive."""
    title = _SUBTITLE.split(name)[0]
    forms = [_AFFIXES.sub("", title), _AFFIXES.sub("", name)]
    return [form for form in forms if _is_distinctive(words(form))]


def _is_distinctive(parts: list[bytes]) -> bool:
    all_common = all(part in FILLER or part in EVERYDAY for part in parts)
    return len(b"".join(parts)) >= MIN_SHORT_LETTERS and not all_common
