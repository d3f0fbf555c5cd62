"""Reads a user's message: what each clause asks for, for how long, and where."""

import re
from itertools import groupby

from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.english import references
from terret_preferences.interpretation.english.clauses import Clause, clauses
from terret_preferences.interpretation.english.frames import (
    MARKERS,
    SPEAKS,
    Part,
    frame,
    scopes_of,
    share,
    words_of,
)
from terret_preferences.interpretation.english.quoting import masked
from terret_preferences.interpretation.english.reactions import kind_of
from terret_preferences.interpretation.english.wishes import Wish, wishes
from terret_preferences.interpretation.english.withdrawals import resolve_unnamed, withdrawals, withdraws
from terret_preferences.interpretation.honesty import is_dishonest
from terret_preferences.interpretation.result import Reading, Signal, settled
from terret_preferences.interpretation.words import usable

MAX_READ = 4000
"""Characters read of a longer message, half from each end: what lies between is a document."""
_SENTENCE = re.compile(r"(?:[^.!?\n…]+|\.(?=\w\b|\d|com\b|org\b)|(?<=\b\w\.\w)\.|(?<=\b[DM]r)\.)++[.!?]*")
_TAKES_BACK = frozenset({"retract", "undo", "release", "allow", "anymore"})


def ends(text: str) -> str:
    return text if len(text) <= MAX_READ else f"{text[: MAX_READ // 2]}\n{text[-MAX_READ // 2 :]}"


def read_message(text: str, here: Scope) -> Reading:
    text, voice = ends(text), ends(masked(text))
    parts = [
        Part(clause, sentence)
        for sentence in _SENTENCE.finditer(voice)
        for clause in clauses(sentence[0], here)
    ]
    if len(parts) > 1:
        references.resolve([part.clause for part in parts])
    tags: set[str] = set().union(*[part.clause.tags for part in parts if part.clause.mood != "reported"])
    signals: list[Signal] = []
    refused = False
    if "cue" in tags or tags & MARKERS or tags & _TAKES_BACK or "when" in tags:
        for part in parts:
            frame(part, here)
        if len(parts) > 1:
            share(parts)
        for _, group in groupby(parts, lambda part: part.sentence):
            found, dishonest = _read_sentence(list(group), text, here)
            signals += found
            refused = refused or dishonest
        signals = resolve_unnamed(signals, parts)
    return settled(signals, kind_of(parts, tags), ("dishonest",) if refused else ())


def _read_sentence(parts: list[Part], text: str, here: Scope) -> tuple[list[Signal], bool]:
    """Its signals, and whether some of it was refused as dishonest."""
    spoken = [part for part in parts if part.clause.mood in SPEAKS]
    ending = [part for part in spoken if part.clause.tags & _TAKES_BACK and withdraws(part.clause)]
    signals = [signal for part in ending for signal in withdrawals(part, text, here)]
    asking = [part for part in spoken if not any(part is other for other in ending)] if ending else spoken
    standing = [part for part in asking if part.stands]
    refused = bool(standing) and not all(map(_is_plain_style, parts)) and is_dishonest(words_of(parts, text))
    if refused:
        honest = [part for part in asking if not is_dishonest(words_of([part], text))]
        asking = honest if len(honest) < len(asking) else []
    unread = []
    alone = bool(standing) and not any("cue" in part.clause.tags for part in spoken)
    for part in asking:
        found = wishes(part.clause, here, part.stands) if "cue" in part.clause.tags else []
        if part.stands and _refuses_table(found):
            signals += [Signal("withdrawal", "format", "table", scope) for scope in scopes_of(part, here)]
        elif not (part.stands and part.hedged):
            signals += _signals(part, found, here)
        if part.stands and _needs_words(part, found, alone):
            unread.append(part)
    if unread and not refused and (words := usable(words_of(unread if signals else parts, text))):
        signals += [Signal("standing", OTHER, None, scope, words) for scope in scopes_of(unread[0], here)]
    return signals, refused


def _is_plain_style(part: Part) -> bool:
    """Known words about a known aspect, which leave no room for anything dishonest."""
    clause = part.clause
    known = all(term.tags for term in clause.terms) and not clause.tags & {"wrong", "praise", "upset"}
    known = known and not any("i" in term.tags for term in clause.terms[2:])
    return known and (part.bare or "cue" in clause.tags)


def _needs_words(part: Part, found: list[Wish], alone: bool) -> bool:
    if found:
        return part.hedged or _refuses_table(found) or _has_number(part.clause)
    return _instructs(part) and (alone or part.clause.mood == "asks")


def _has_number(clause: Clause) -> bool:
    """A limit such as "100 words" is more than "shorter" can say, so the words are kept as well."""
    return any("NUMBER" in term.text for term in clause.terms)


def _refuses_table(found: list[Wish]) -> bool:
    """To refuse tables leaves both other formats open, so no value says it."""
    return len(found) == 1 and found[0].named == "table" and found[0].value != "table"


def _signals(part: Part, found: list[Wish], here: Scope) -> list[Signal]:
    # What is asked for outranks what follows from a refusal: "a table, not bullets".
    found = sorted(found, key=lambda wish: wish.value != wish.named)
    if part.time in (None, "once"):
        return [
            Signal("one_off" if part.time or wish.commissioned else "style", wish.aspect, wish.value, here)
            for wish in found
        ]
    return [Signal("standing", w.aspect, w.value, scope) for scope in scopes_of(part, here) for w in found]


def _instructs(part: Part) -> bool:
    """Whether a clause with no known aspect is a standing instruction all the same."""
    clause = part.clause
    if part.bare or (clause.tags & {"upset", "wrong"} and clause.mood != "asks"):
        return False
    if clause.terms[-1].text in ("it", "them", "that") and all(term.tags for term in clause.terms):
        return False  # "never mention it" means nothing in another task
    if part.time == "usual":
        for_a_kind = (
            bool(part.tasks)
            and not part.setting
            and (part.framed or "modal" in clause.tags)
            and "work" not in clause.tags
        )
        preferred = any(term.text in ("prefer", "stop using") for term in clause.terms)
        return clause.mood == "asks" and (preferred or for_a_kind)
    if part.time != "lasting":
        return False
    if clause.mood == "names":
        own = clause.terms
        ordered = clause.tags & {"in", "not", "please", "worldly"} or own[-1].text in ("only", "always")
        return bool(ordered) and not clause.tags & {"praise", "the"} and len(own) > 1
    return clause.mood == "asks" and not (
        clause.terms[0].text == "the"
        and "modal" in clause.tags
        and "always" in clause.tags
        and not part.tasks
        and "worldly" not in clause.tags
    )
