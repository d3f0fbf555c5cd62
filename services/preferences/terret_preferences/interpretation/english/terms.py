"""Turns a sentence into terms: its longest known phrases, each with its tags."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product

from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.english.grammar_words import GRAMMAR
from terret_preferences.interpretation.english.quoting import MASK
from terret_preferences.interpretation.english.style_words import STYLE
from terret_preferences.interpretation.names import singular

TOKEN = re.compile(
    rf"(?i:tl;dr)|\w+(?:['’`´]\w+|[.,:/]\d+)*|[,;:()—–=]|(?<!\w)-+(?!\w)|--|{MASK}+|[&👍🙏🎉❤👌💯👎]"
)
_CHOICE = re.compile(r"\(([^()]*)\)")
_UNKNOWN: frozenset[str] = frozenset()


@dataclass(slots=True)
class Term:
    text: str
    tags: frozenset[str] = _UNKNOWN
    cue: tuple[str, str] | None = None
    """The aspect and value that it names."""


@dataclass(slots=True)
class _Node:
    term: Term | None = None
    after: dict[str, "_Node"] = field(default_factory=dict)


def phrases(listing: str) -> Iterator[str]:
    for pattern in listing.split(","):
        parts = _CHOICE.split(pattern)
        choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
        for chosen in product(*choices):
            yield " ".join("".join(chosen).split())


def _entries() -> Iterator[tuple[str, str, tuple[str, str] | None]]:
    for group in GRAMMAR:
        for tags, listing in group.items():
            yield from ((phrase, tags, None) for phrase in phrases(listing))
    for cue, behaviours in STYLE.items():
        for behaviour, listing in behaviours.items():
            yield from ((phrase, f"cue {behaviour}", cue) for phrase in phrases(listing))


def _lexicon() -> dict[str, _Node]:
    root = _Node()
    shared: dict[frozenset[str], frozenset[str]] = {}
    for phrase, names, cue in _entries():
        node = root
        for word in phrase.split():
            node = node.after.get(word) or node.after.setdefault(word, _Node())
        known = node.term or Term(phrase)
        tags = known.tags.union(names.split())
        node.term = Term(phrase, shared.setdefault(tags, tags), cue or known.cue)
    words = root.after
    # Two letters swapped is the commonest slip, and in a long word it seldom makes another word.
    for word, node in list(words.items()):
        if len(word) > 5 and node.term and node.term.tags & {"cue", "lasting"}:
            for i in range(1, len(word) - 1):
                words.setdefault(word[:i] + word[i + 1] + word[i] + word[i + 2 :], node)
    words.update(dict.fromkeys([*",;:()—–=-", "--"], words.pop("COMMA")))
    words[MASK] = _Node(Term(MASK, frozenset({"glue"})))
    return words


_LEXICON = _lexicon()
_APOSTROPHES = re.compile(rf"['’`´]|(?<={MASK}){MASK}+")


def terms(sentence: str, here: Scope) -> tuple[list[Term], list[int]]:
    """The terms, and the number of the token at which each starts."""
    words = _APOSTROPHES.sub("", " ".join(TOKEN.findall(sentence)).lower()).split()
    names = _names(here)
    found, starts = [], []
    at, count = 0, len(words)
    while at < count:
        word = words[at]
        node = _LEXICON.get(word)
        if node and node.after:
            term, end = _longest(words, at)
        else:
            term, end = (node and node.term) or Term(word), at + 1
        if word in names:
            name, tags = names[word]
            said = words[at : at + len(name)]
            if [singular(word) for word in said] == name:
                term, end = Term(" ".join(said), tags), at + len(name)
        found.append(term)
        starts.append(at)
        at = end
    return found, starts


def _longest(words: list[str], at: int) -> tuple[Term, int]:
    node: _Node | None = _LEXICON[words[at]]
    term, end = None, at + 1
    reach, interrupted = end, False
    while node:
        if node.term:
            term, end = node.term, reach
            if interrupted:
                term = Term(term.text, term.tags | {"lasting"}, term.cue)
        if not node.after or reach == len(words):
            break
        if words[reach] == "always" and "always" not in node.after:
            reach, interrupted = reach + 1, True  # "bullets are always best"
            if reach == len(words):
                break
        node = node.after.get("NUMBER" if words[reach].isdigit() else words[reach])
        reach += 1
    return term or Term(words[at]), end


@lru_cache(maxsize=1024)
def _names(here: Scope) -> dict[str, tuple[list[str], frozenset[str]]]:
    """By first word. A name is one term whatever its words: "action lists" asks for no list."""
    names = {"task": (here.task or "").split(), "place": (here.setting or "").split()}
    return {
        first: (name, frozenset({tag}))
        for tag, name in names.items()
        if len(name) > 1
        for first in (name[0], f"{name[0]}s")
    }
