"""Which values a clause asks for, once "not", "too" and complaint are taken into account."""

from typing import NamedTuple

from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.english.clauses import Clause
from terret_preferences.interpretation.english.terms import Term

_OPPOSITE = {
    (aspect, value): next(other for other in known.values if other != value)
    for aspect, known in ASPECTS.items()
    for value in known.values
} | {("format", "table"): "prose"}
_ADJECTIVE = frozenset({"quality", "virtue"})
_MODIFIERS = frozenset({"not", "too", "degree", "more", "lack"})
_LATER = frozenset({"last", "end", "after", "afterwards", "later", "bottom", "out", "off", "minimum", "down"})
_NONE: frozenset[str] = frozenset()


class Wish(NamedTuple):
    aspect: str
    value: str
    named: str
    """The value that was spoken of, which is another where it was refused."""
    commissioned: bool
    """It specifies new work, as in "write a short poem", and so corrects nothing."""


def wishes(clause: Clause, here: Scope, standing: bool) -> list[Wish]:
    own, task = clause.terms, (here.task or "").split()
    found: list[Wish] = []
    start, previous, turned = 0, -1, False
    for at, term in enumerate(own):
        if term.cue is None:
            continue
        lead = own[start:at]
        before: set[str] = set().union(*[word.tags for word in lead])
        negations = _negations(lead, term) if "not" in before else 0
        if "weak" in term.tags and not (standing or negations or found):
            continue
        if previous >= 0 and "is" in before and "thing" in own[previous].tags and clause.mood == "describes":
            break  # "the intro is too long" is about the intro
        if not _about_style(own, at, before, task, standing):
            continue
        if previous >= 0 and not before & _MODIFIERS:
            verdict: bool | None = _after_another(own[previous], lead, term, turned, clause)
        else:
            # In "never go ahead without asking", the first negation governs the second.
            negations += turned and lead[0].text == "without" and term.cue[0] == "initiative"
            verdict = _turned(clause, at, before, negations)
        if verdict is not None:
            turned, previous, start = verdict, at, at + 1
            value = _OPPOSITE[term.cue] if turned and "cure" not in term.tags else term.cue[1]
            found.append(
                Wish(term.cue[0], value, term.cue[1], not standing and _commissioned(own, at, before))
            )
    return found


def _negations(lead: list[Term], cue: Term) -> int:
    count = removals = 0
    for term in lead:
        if "not" in term.tags and "verb" in term.tags:
            removals += 1
        elif "not" in term.tags:
            count += not (count and term.text in ("nor", "than", "no"))
        elif "over" in term.tags and term is lead[-1 - (len(lead) > 1 and "a" in lead[-1].tags)]:
            removals = 0  # "reduce it to bullets"
    return count + (0 if cue.text == "short" and any(term.text == "cut" for term in lead) else removals)


def _turned(clause: Clause, at: int, before: set[str], negations: int) -> bool | None:
    """Whether the user wants the opposite of the word; None if they only mention it."""
    own = clause.terms
    tags, rest = own[at].tags, own[at + 1 : at + 6]
    if "cure" in tags:
        # "Add padding to the button" asks for padding of another kind.
        wanted = clause.mood == "asks" and " " not in own[at].text and "verb" in before
        return None if wanted and not before & {"not", "too", "degree"} else False
    if ("change" in tags and "excess" in clause.tags) or _is_replaced(own, at, before):
        return True
    if "too" in before:
        return not any(term.text in ("little", "few") for term in own[max(at - 2, 0) : at])
    if "lack" in before or ("enough" in before and negations):
        return False
    if rest and "enough" in rest[0].tags:
        return False if negations else None
    if (
        "unwanted" in clause.tags
        or _is_forbidden(own[at + 1 : at + 9])
        or ("thing" in tags and _put_away(rest))
    ):
        return not negations
    if clause.mood == "describes":
        return _complains(clause, at, before, negations)
    again = bool(rest) and rest[0].text == "again" and "verb" not in before
    grumbles = ("quality" in tags and "degree" in before) or (again and "change" not in tags)
    if clause.mood == "names" and grumbles and not before & {"more", "not"}:
        return not clause.tags & {"lasting", "praise"}
    return negations % 2 == 1


def _is_replaced(own: list[Term], at: int, before: set[str]) -> bool:
    """As in "turn the paragraphs into a list"."""
    later = (term.cue for term in own[at + 1 : at + 5] if term.cue)
    return "converts" in before and "over" not in before and any(cue[0] == "format" for cue in later)


def _is_forbidden(rest: list[Term]) -> bool:
    """As in "emoji should never be used"."""
    verbs = rest[:3]
    forbidden = any("modal" in term.tags for term in verbs) and any("not" in term.tags for term in verbs)
    return forbidden and not any(term.cue for term in rest[:8])


def _put_away(rest: list[Term]) -> bool:
    """As in "leave the emoji out" and "background last"."""
    words = [term for term in rest if term.text not in ("the", "at", "to", "for", "goes", "comes")]
    return bool(words) and (words[0].text in _LATER or words[0].text == "out of")


def _complains(clause: Clause, at: int, before: set[str], negations: int) -> bool | None:
    tags = clause.terms[at].tags
    if negations:
        return "release" in before  # "it isn't formal" wants it so; "it needn't be" does not
    if "praise" in clause.tags:
        return False
    if "thing" in tags and any(term.tags & {"too", "cure"} for term in clause.terms[at : at + 8]):
        return True
    if "virtue" in tags:
        return None
    if before & {"degree", "seems", "why", "again", "you"} or "more" in before or "than" in clause.tags:
        return True
    return True if "quality" in tags and "it" in before else None


def _after_another(first: Term, between: list[Term], second: Term, turned: bool, clause: Clause) -> bool:
    """For a second cue with no modifier of its own: "too long and formal", "bullets over prose"."""

    rivals = first.cue and second.cue and first.cue[0] == second.cue[0]
    if first.cue == second.cue:
        return turned
    if "converts" in clause.tags and turned:
        return False
    if any("over" in term.tags for term in between) and rivals:
        return not turned
    if "change" in second.tags and not any("or" in term.tags for term in between):
        return False
    alike = bool(first.tags & _ADJECTIVE) == bool(second.tags & _ADJECTIVE)
    if "cure" in first.tags:
        return clause.mood == "describes" or bool(clause.tags & {"not", "too"})
    return turned and (alike or not between)


def _about_style(own: list[Term], at: int, before: set[str], task: list[str], standing: bool) -> bool:
    """Rules out "short flights", "make the meeting shorter" and "details about Berlin"."""
    term, rest = own[at], own[at + 1 : at + 4]
    after = rest[0].tags if rest else None
    if "opened" in term.tags:
        return "opens" in before
    if "cure" in term.tags and (" " in term.text or after != _NONE):
        return True
    if "thing" in term.tags:
        if after is not None and "about" in after and "too" not in before and len(rest) > 1:
            return (
                any(t.tags & {"task", "draft", "lasting", "every"} or _is_task(t, task) for t in rest[1:])
                and standing
            )
        return (
            after != _NONE
            or "too" in before
            or rest[0].text in _LATER
            or rest[0].text == "first"
            or term.text.endswith("s")
            or _is_task(rest[0], task)
        )
    if term.cue and term.cue[0] not in ("length", "tone") and "virtue" not in term.tags:
        return True
    if after == _NONE and not before & {"too", "it"}:
        return any(t.tags & {"task", "draft"} or _is_task(t, task) for t in rest)
    if "change" in term.tags and after and after & {"the", "about"} and len(rest) > 1 and not rest[1].tags:
        return any(t.tags & {"task", "draft"} or _is_task(t, task) for t in rest)
    owner = next(
        (t for t in reversed(own[max(at - 4, 0) : at]) if not t.tags & {"degree", "more", "not", "too"}), None
    )
    foreign = (
        owner is not None
        and not owner.tags
        and "the" in before
        and "task" not in before
        and not _is_task(owner, task)
    )
    return not foreign or (standing and owner is not None and owner.text.endswith("s"))


def _is_task(term: Term, task: list[str]) -> bool:
    return term.text in task or term.text[:-1] in task


def _commissioned(own: list[Term], at: int, before: set[str]) -> bool:
    if "work" in before and "a" in before:
        return True
    if "a" not in before or before & {"it", "too", "more", "not"} or not own[at].tags & _ADJECTIVE:
        return False
    return any("task" in term.tags or term.text in ("reply", "message") for term in own[at + 1 : at + 4])
