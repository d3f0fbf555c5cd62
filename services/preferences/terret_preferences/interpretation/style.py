"""Reads a sentence that speaks only of known aspects, such as "From now on, keep it short".

One word outside the vocabulary, and the sentence is not read here. So an aspect never stands in for words
that say more than it does.
"""

import re
from itertools import groupby
from typing import NamedTuple

from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation import style_words
from terret_preferences.interpretation.names import normalize_name, singular
from terret_preferences.interpretation.result import SignalKind, Tag

MAX_CHARACTERS = 200
LONGEST_PHRASE = 6

_WORD = re.compile(r"[^\s.!?,;:-]+|[,;:]")
_ASKS_POLITELY = re.compile(r"(?:can|could|would) you\b")
_SETTING = r"\b(?:(?:when|whenever|while|if)(?: im| i am)?(?: in| on| at)?|in|on|at)(?: the| my)? {}\b"


class Style(NamedTuple):
    """What a sentence says of the known aspects."""

    kind: SignalKind
    wants: list[Tag]
    scope: Scope
    """The parts of the event's own task and setting that the sentence names."""
    writing: str | None
    """Another kind of writing that it names, such as "tutorial"."""
    is_exact: bool
    """The aspects' instructions say all that the sentence does."""


class _Term(NamedTuple):
    phrase: str
    role: str
    tag: Tag | None = None


_TERMS = {
    term.phrase: term
    for term in (
        *(_Term(phrase, role) for role, phrases in style_words.ROLES.items() for phrase in phrases),
        *(_Term(p, "asks", Tag(*tag)) for tag, phrases in style_words.ASKS_FOR.items() for p in phrases),
        *(_Term(p, "lack", Tag(*t)) for t, phrases in style_words.COMPLAINS_OF_LACK.items() for p in phrases),
    )
}


def read_style(sentence: str, here: Scope) -> Style | None:
    """What the sentence asks of the known aspects, or None if it says anything else."""
    text = re.sub("['’]", "", sentence.casefold()).replace("e-mail", "email")
    if len(text) > MAX_CHARACTERS or ("?" in text and not _ASKS_POLITELY.match(text)):
        return None
    setting = None
    if here.setting:
        text, mentions = re.subn(_SETTING.format(re.escape(here.setting)), " ", text)
        setting = here.setting if mentions else None
    terms = _terms(_WORD.findall(re.sub(r"\bany ?more\b", "", text)), here.task)
    if terms is None:
        return None
    roles = {term.role for term in terms}
    kind = _kind(terms, is_conditional=setting is not None)
    found = _named(terms) if kind == "withdrawal" else _wanted(terms)
    if kind is None or not found:
        return None
    wants = list(dict.fromkeys(tag for tag, _ in found))
    writings = [normalize_name(term.phrase) for term in terms if term.role == "writing"]
    if len({tag.aspect for tag in wants}) < len(wants) or len(writings) > 1:
        return None
    scope = Scope(here.task if roles & {"task", "these"} else None, setting)
    # "Keep emails short, and be formal" limits only its first wish.
    scope_is_shared = len(wants) == 1 or scope == Scope() or "break" not in roles
    only_lessens = any(term.phrase in ("less", "fewer") for term in terms)
    is_exact = all(exact for _, exact in found) and scope_is_shared and not (writings or only_lessens)
    return Style(kind, wants, scope, writings[0] if writings else None, is_exact)


def _terms(words: list[str], task: str | None) -> list[_Term] | None:
    """The words as known phrases, longest first. None if any word is unknown."""
    terms = []
    start = 0
    while start < len(words):
        ends = range(min(start + LONGEST_PHRASE, len(words)), start, -1)
        matches = (_term(words[start:end], task) for end in ends)
        term = next(filter(None, matches), None)
        if term is None:
            return None
        terms.append(term)
        start += len(term.phrase.split())
    return terms


def _term(words: list[str], task: str | None) -> _Term | None:
    phrase = " ".join(words)
    if phrase in _TERMS or not all(map(str.isalnum, words)):
        return _TERMS.get(phrase)
    name = " ".join(map(singular, words))
    if name == task:
        return _Term(phrase, "task")
    is_writing = singular(words[-1]) in style_words.KINDS_OF_WRITING
    if is_writing and len(words) <= 2 and not any(word in _TERMS for word in words):
        return _Term(phrase, "writing")
    return None


def _kind(terms: list[_Term], is_conditional: bool) -> SignalKind | None:
    """None for a sentence that orders a new piece of writing: "Write a short report"."""
    roles = {term.role for term in terms}
    subjects = [term.phrase for term in terms if term.role in ("task", "writing")]
    names_a_kind = any(subject.endswith("s") for subject in subjects)
    if "undo" in roles:
        return "withdrawal"
    if "once" in roles:
        return "one_off"
    if "describes" in roles:
        return "style"
    if roles & {"lasting", "never"} or ((names_a_kind or is_conditional) and "too" not in roles):
        return "standing"
    is_commission = subjects and any(term.phrase in ("a", "an") for term in terms)
    return None if is_commission else "style"


def _named(terms: list[_Term]) -> list[tuple[Tag, bool]]:
    """The aspects that a withdrawal names. None in "don't forget…", or where a new wish follows."""
    roles = [term.role for term in terms]
    if {"not", "never"} & set(roles[: roles.index("undo")]) or "break" in roles:
        return []
    return [(term.tag, True) for term in terms if term.tag]


def _wanted(terms: list[_Term]) -> list[tuple[Tag, bool]]:
    """Each value that is asked for, and whether it says exactly what was said. Empty where in doubt."""
    found = []
    after_negation = False
    for _, group in groupby(terms, lambda term: term.role == "break"):
        clause = list(group)
        roles = [term.role for term in clause]
        negations = roles.count("not") + roles.count("never")
        styles = [term for term in clause if term.tag]
        if negations > 1 or (negations and not styles) or (styles and after_negation and not negations):
            return []
        for term in styles:
            want = _want(term, roles, is_negated=negations == 1)
            if want is None:
                return []
            found.append(want)
        after_negation = after_negation or negations == 1
    return found


def _want(term: _Term, roles: list[str], is_negated: bool) -> tuple[Tag, bool] | None:
    assert term.tag
    is_description = "describes" in roles
    if "enough" in roles:
        return (term.tag, False) if is_negated else None
    if is_description and (is_negated or not ("too" in roles or term.role == "lack")):
        return None
    if term.role == "lack" or not (is_negated or "too" in roles):
        return term.tag, True
    opposite = style_words.OPPOSITE.get(term.tag.value)
    if opposite is None or term.phrase.endswith("er"):  # "don't make it shorter" asks for no change
        return None
    is_exact = term.phrase in style_words.REFUSAL_SAYS_OPPOSITE and "too" not in roles
    return Tag(term.tag.aspect, opposite), is_exact
