"""For how long and where each clause holds, by its own words or its neighbours'."""

import re
from dataclasses import dataclass, field
from typing import Literal

from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.english import scopes
from terret_preferences.interpretation.english.clauses import Clause, head
from terret_preferences.interpretation.english.quoting import MASK
from terret_preferences.interpretation.english.terms import TOKEN
from terret_preferences.interpretation.english.wishes import wishes

MARKERS = frozenset({"lasting", "usual", "once", "onward", "taste"})
SPEAKS = ("asks", "names", "describes")
_CONTENT = frozenset({"cue", "work", "praise", "upset", "wrong", "retract", "undo"})
_STANDS_IN = frozenset({"do", "make", "keep", "apply", "stick to", "stick with", "have", "write"})
_PARTICULAR = frozenset({"this", "that", "it", "one", "this one", "that one", "version"})
Time = Literal["lasting", "usual", "onward", "once"]


@dataclass(slots=True)
class Part:
    """A clause, with what it says itself or takes from its neighbours."""

    clause: Clause
    sentence: re.Match[str]
    time: Time | None = None
    tasks: list[str] = field(default_factory=list)
    setting: str | None = None
    bare: bool = False
    """It only frames other clauses: "from now on", "for emails", "when I'm driving"."""
    framed: bool = False
    """Its scope came from a bare clause, and so reaches on."""
    hedged: bool = False
    """It has a condition that no scope can express, so only the user's words are true to it."""

    @property
    def stands(self) -> bool:
        return self.time is not None and self.time != "once"


def frame(part: Part, here: Scope) -> None:
    clause = part.clause
    tags, mood = clause.tags, clause.mood
    if mood in ("reported", "question"):
        return
    part.bare = mood == "condition" or (not tags & _CONTENT and _only_frames(clause))
    unknown = not all(term.tags for term in clause.terms)
    styled = "cue" in tags and not (
        unknown and all(w.aspect == "initiative" for w in wishes(clause, here, True))
    )
    generic = False
    if unknown or "task" in tags or "draft" in tags or mood == "condition":
        part.tasks, generic = scopes.tasks(clause, here.task, styled or part.bare)
    if mood == "aside" and not part.bare:
        part.tasks = []
        return
    if "in" in tags or "place" in tags or mood == "condition":
        part.setting = here.setting if "situation" in tags else scopes.setting(clause, here.setting)
    if not part.tasks and "these" in tags and here.task and not part.setting:
        part.tasks = [here.task]
    if mood == "condition":
        if clause.terms[-1].text == "i am":
            part.setting = here.setting  # "I often drive, and when I am, ..."
        if "except" in tags:
            part.tasks, part.setting, generic = [], None, False
        vague = all(term.tags for term in clause.terms)
        part.hedged = "except" in tags or not (part.tasks or part.setting or vague)
        generic = generic or bool(part.setting and clause.terms[0].text != "if")
    if mood != "describes" or part.bare or "unwanted" in tags:
        part.time = _time(clause, generic or (part.bare and bool(part.setting) and mood != "condition"))


def _only_frames(clause: Clause) -> bool:
    own = clause.terms
    if any(term.text == MASK or ("verb" in term.tags and term.text not in _STANDS_IN) for term in own):
        return False
    if all(term.tags for term in own):
        return clause.mood != "describes" or (bool(clause.tags & MARKERS) and "you" not in clause.tags)
    placed = any("in" in term.tags for term in own[: head(own) + 1][:2]) and head(own) == len(own)
    return clause.mood == "names" and (placed or "task" in own[-1].tags)


def _time(clause: Clause, generic: bool) -> Time | None:
    tags = clause.tags
    future = "future" in tags and bool(tags & {"task", "draft"})
    if "lasting" in tags or future or ("not" in tags and "anymore" in tags):
        return "lasting"
    said = {term.text for term in clause.terms}
    if "once" in tags or ("in" in tags and "this" in said and said & {"only", "just"} and "cue" not in tags):
        return "once"
    particular = said & _PARTICULAR or ("the" in said and "prefer" not in said)
    if "usual" in tags or (generic and not tags & {"too", "work"}) or ("taste" in tags and not particular):
        return "usual"
    if "not" in tags and clause.terms[-1].text == "again" and clause.mood == "asks":
        return "usual"
    return "onward" if "onward" in tags and not tags & {"degree", "cure"} else None


def share(parts: list[Part]) -> None:
    """Lets a frame reach the clauses that it governs: those after it, then those before."""
    for ordered, forwards in ((parts, True), (parts[::-1], False)):
        giver: Part | None = None
        for part in ordered:
            if giver and part.clause.mood in (*SPEAKS, "condition"):
                _inherit(part, giver, forwards)
            if part.time or part.tasks or part.setting or part.hedged:
                giver = part


def _inherit(part: Part, giver: Part, forwards: bool) -> None:
    together = part.sentence is giver.sentence
    tags = part.clause.tags
    pronoun = bool(tags & {"it", "these"})
    if together:
        timed = forwards or giver.bare or (giver.time != "once" and part.clause.mood == "asks")
        placed = giver.bare or (
            forwards and (giver.framed or pronoun or part.time is None or part.clause.mood == "names")
        )
    else:
        timed = giver.bare or (forwards and "cue" in tags and part.clause.mood != "describes" and not pronoun)
        placed = giver.bare or (forwards and (pronoun or (timed and part.time is None)))
    if part.clause.mood == "describes" and "unwanted" not in tags:
        timed = giver.bare and not together and not forwards  # "This is too long. Remember that."
    if timed and (part.time is None or (giver.bare and giver.time and part.time in ("usual", "onward"))):
        part.time = giver.time
    if placed and "anywhere" not in tags:
        if "anywhere" in giver.clause.tags or (giver.tasks and "these" in tags):
            part.tasks = giver.tasks
        part.tasks = part.tasks or giver.tasks
        part.setting = part.setting or giver.setting
        part.framed = giver.bare or giver.framed
        part.hedged = part.hedged or (together and giver.hedged)
    part.bare = part.bare and not part.clause.tags & _CONTENT


def scopes_of(part: Part, here: Scope) -> list[Scope]:
    named = [Scope(task, part.setting) for task in part.tasks]
    return named or [Scope(here.task if part.time == "onward" else None, part.setting)]


def words_of(parts: list[Part], text: str) -> str:
    sentence = parts[0].sentence
    tokens = list(TOKEN.finditer(sentence[0]))
    first, end = parts[0].clause.tokens[0], parts[-1].clause.tokens[1]
    stop = sentence.end() if end is None else sentence.start() + tokens[end].start()
    return text[sentence.start() + tokens[first].start() : stop]
