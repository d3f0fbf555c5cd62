"""Clauses that take an instruction back."""

from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.domain.scope import EVERYWHERE, Scope
from terret_preferences.interpretation.english.clauses import Clause
from terret_preferences.interpretation.english.frames import Part, frame, scopes_of, words_of
from terret_preferences.interpretation.english.quoting import MASK
from terret_preferences.interpretation.english.terms import terms
from terret_preferences.interpretation.names import singular
from terret_preferences.interpretation.result import Signal
from terret_preferences.interpretation.words import usable


def withdraws(clause: Clause) -> bool:
    tags = clause.tags
    cancels = "cancels" in tags and "task" in tags and bool(tags & {"quality", "virtue"})
    if "retract" in tags or cancels or ("undo" in tags and "said" in tags):
        return not any(term.text in ("dont", "do not", "never") for term in clause.terms[:2])
    if "allow" in tags and "release" not in tags:
        return (
            "cue" in tags
            and any(term.text in ("again", "now") for term in clause.terms)
            and "lasting" not in tags
        )
    # "No need to ask me any more" and "I no longer want emoji" say what is wanted instead.
    states = any(term.cue in (("emoji", "some"), ("initiative", "ask")) for term in clause.terms)
    if {"not", "want", "anymore"} <= tags and tags & {"quality", "virtue"} and "too" not in tags:
        return True
    ended = "anymore" in tags or (clause.terms[-1].text == "now" and "task" in tags)
    return "release" in tags and ended and not states and ("cue" in tags or clause.mood == "asks")


def withdrawals(part: Part, text: str, here: Scope) -> list[Signal]:
    if any(term.text == MASK for term in part.clause.terms):
        # The rule that is taken back may be quoted: forget the "short reports" rule.
        own, _ = terms(words_of([part], text).replace(MASK, " "), here)
        part.clause.terms, part.clause.tags = own, set().union(*[term.tags for term in own])
        frame(part, here)
    clause = part.clause
    places = scopes_of(part, EVERYWHERE)
    cues = [term.cue for term in clause.terms if term.cue]
    cues += [(aspect, "") for term in clause.terms if (aspect := term.text) in ASPECTS]
    if cues:
        exact = bool(clause.tags & {"anymore", "release"}) and "retract" not in clause.tags
        return [
            Signal("withdrawal", a, v if exact and v else None, scope) for a, v in cues for scope in places
        ]
    if _is_sweeping(part):
        return [Signal("withdrawal", aspect, None, scope) for aspect in (*ASPECTS, OTHER) for scope in places]
    if all(term.tags for term in clause.terms):
        return [Signal("withdrawal", None, None)]
    words = usable(words_of([part], text))
    return [Signal("withdrawal", OTHER, None, EVERYWHERE, words)] if words else []


def _is_sweeping(part: Part) -> bool:
    """As in "forget all my preferences" and "forget what I said about reports"."""
    own, tags = part.clause.terms, part.clause.tags
    whole = part.tasks or "every" in tags or any(term.text == "everything" for term in own)
    only = all(term.tags or singular(term.text) in part.tasks for term in own)
    return bool(whole) and only and "said" in tags


def resolve_unnamed(signals: list[Signal], parts: list[Part]) -> list[Signal]:
    """A bare "scratch that" takes back a statement only if the message is about nothing else."""
    if all(signal.aspect for signal in signals):
        return signals
    named = [signal for signal in signals if signal.aspect]
    if named:
        # "I changed my mind, make them detailed" ends the old rule even if it sets no new one.
        ended = [Signal("withdrawal", s.aspect, None) for s in named if s.kind == "style"]
        return ended + named
    busy = any("work" in p.clause.tags or not all(term.tags for term in p.clause.terms) for p in parts)
    return [] if busy else signals
