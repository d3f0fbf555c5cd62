"""Gives "them" and "that" the words that they stand for, in a clause that follows those words."""

from itertools import pairwise

from terret_preferences.interpretation.english.clauses import Clause

_PRONOUNS = frozenset({"them", "it", "those", "any", "one", "they"})


def resolve(clauses: list[Clause]) -> None:
    for before, clause in pairwise(clauses):
        if "cue" in clause.tags or not all(term.tags for term in clause.terms):
            continue
        if _takes_back(clause) and _recalls(before):
            _take_back(before, clause)
        elif "likewise" in clause.tags and before.mood == "aside" and "i" in before.tags:
            before.mood = "asks"  # "I learn from long guides, so always write them that way"
        elif "thing" in before.tags and before.mood != "reported" and clause.tags & {"not", "lasting"}:
            _repeat_thing(before, clause)


def _takes_back(clause: Clause) -> bool:
    return bool(clause.tags & {"retract", "undo"}) or {"release", "anymore"} <= clause.tags


def _recalls(clause: Clause) -> bool:
    """Whether it brings up an instruction, and not just this draft."""
    if _takes_back(clause):
        return "cue" in clause.tags
    return bool(clause.tags & {"said", "earlier"}) or (
        "cue" in clause.tags and bool(clause.tags & {"lasting", "task"})
    )


def _take_back(before: Clause, clause: Clause) -> None:
    """As in: "I asked for short reports. Forget that"."""
    clause.terms = clause.terms + before.terms
    clause.tags |= before.tags | {"retract"}
    clause.mood, before.mood = "asks", "reported"


def _repeat_thing(before: Clause, clause: Clause) -> None:
    """As in: "I can't stand emoji, so never use them", and "Emoji? Never"."""
    thing = next(term for term in before.terms if "thing" in term.tags)
    topic = before.mood == "names" and not before.tags & {"not", "please", "too", "lasting"}
    at = next((i for i, term in enumerate(clause.terms) if term.text in _PRONOUNS), None)
    if at is not None and (thing.text.endswith("s") or clause.terms[at].text != "it"):
        clause.terms[at] = thing
    elif topic and "not" in clause.tags and "verb" not in clause.tags:
        clause.terms.append(thing)
    else:
        return
    clause.tags = set().union(*[term.tags for term in clause.terms])
    if topic and len(before.terms) == 1:
        before.mood = "reported"
