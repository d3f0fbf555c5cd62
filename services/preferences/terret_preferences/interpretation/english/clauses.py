"""Cuts a sentence into clauses, and finds what each is doing: its mood."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.english.subjects import without_worldly
from terret_preferences.interpretation.english.terms import Term, terms

Mood = Literal["asks", "names", "describes", "condition", "question", "aside", "reported"]
"""
asks       "use bullets", "I prefer bullets", "reports should be short"
names      no verb: "bullets", "too long", "for emails", "from now on"
describes  the draft or the agent: "this is too long", "you keep using emoji"
condition  "when I'm driving"
aside      anything else in the world: "the nightly job always runs long"
reported   someone else's words: "Sam says to keep it short"
"""

_LEADING = frozenset({"filler", "lasting", "usual", "once", "onward", "stop", "and", "praise", "anymore"})
_OPENS_CLAUSE = frozenset({"verb", "please", "lasting", "usual", "i", "you", "not", "want", "modal", "once"})
_CONTINUES_LIST = frozenset({"cue", "degree", "more", "too", "a"})
_SENSITIVE = frozenset({"cue", "lasting", "usual", "anymore"})
_NOUN = frozenset({"task", "draft"})
_OBJECT = frozenset({"it", "the", "a", "your", "every", "glue", "cue", "in"})
_BINDS_VERB = frozenset({"i", "you", "over", "modal", "not", "please", "a", "the", "your", "when", "they"})
_OURS = frozenset({"it", "you", "your", "draft", "task", "cue"})
_PAST = frozenset(
    "seen heard been had thought knew known gone done got made felt saw gonna happy glad there".split()  # noqa: SIM905
)


@dataclass(slots=True)
class Clause:
    terms: list[Term]
    tags: set[str]
    mood: Mood
    tokens: tuple[int, int | None]
    """Its place among the sentence's tokens."""


def clauses(sentence: str, here: Scope) -> list[Clause]:
    task = (here.task or "").split()
    found, starts = terms(sentence, here)
    cuts = [0, *_cuts(found), len(found)]
    made: list[Clause] = []
    reported = ruled = False
    for first, end in pairwise(cuts):
        own = found[first:end]
        if own and "stop" in own[0].tags:
            reported = reported and own[0].text != "but"
            own, first = own[1:], first + 1
        if not own:
            continue
        tags: set[str] = set().union(*[term.tags for term in own])
        if len(own) > 6 and tags & _SENSITIVE and (kept := _without_content(own)) != own:
            own = kept
            tags = set().union(*[term.tags for term in own])
        reported = reported and own[0].text != "so"
        if not reported and not ruled and ("reports" in tags or "verb" in tags):
            reported = _reports(own)
        mood = "reported" if reported else _mood(own, tags, task)
        if "cue" in tags and mood in ("asks", "names") and (plain := without_worldly(own, here.task)):
            own, tags = plain, {"worldly"}.union(*[term.tags for term in plain])
            mood = _mood(own, tags, task) if mood == "names" else mood
        ruled = ruled or ("lasting" in tags and mood in ("asks", "names", "condition"))
        made.append(Clause(own, tags, mood, (starts[first], starts[end] if end < len(starts) else None)))
    return made


def _without_content(own: list[Term]) -> list[Term]:
    """Deep in talk of other things, "never" and "official" are part of that talk.

    A closing "from now on" still counts, as does anything that follows "should" or "want".
    """
    kept, unknown = [], 0
    for at, term in enumerate(own):
        unknown = 0 if term.tags & {"modal", "want"} else unknown + (not term.tags) + (term.text == "about")
        closes = at >= len(own) - 2 and "lasting" in term.tags and " " in term.text
        deep = unknown > (4 if term.cue else 1)
        kept.append(Term(term.text) if deep and term.tags & _SENSITIVE and not closes else term)
    return kept


def _cuts(found: list[Term]) -> list[int]:
    cuts: list[int] = []
    conditional = bool(found) and "when" in found[0].tags
    for at in range(1, len(found)):
        tags = found[at].tags
        if not tags:
            continue
        before = found[at - 1].tags
        if "stop" in tags:
            cut = not _in_list(found, at) and not _interrupts(found, at, cuts[-1] if cuts else 0)
        elif "when" in tags or "except" in tags:
            cut = not ("want" in before or ("it" in before and at > 1 and "want" in found[at - 2].tags))
        elif "and" in tags or found[at].text == "so":
            cut = at + 1 < len(found) and _joins_clauses(found[at - 1], found[at], found[at + 1])
        elif conditional:
            opens = tags & _OPENS_CLAUSE or "change" in tags
            cut = bool(opens) and not before & _BINDS_VERB and not (tags & _NOUN and not before)
        else:
            # People leave out the comma: "too long make it shorter".
            cut = "cue" in before and ("verb" in tags or "i" in tags) and not tags & _NOUN
            cut = cut and not ("work" in tags and at > 1 and "a" in found[at - 2].tags)  # "a loose schedule"
        if cut:
            cuts.append(at)
            conditional = "when" in tags or (
                "stop" in tags and at + 1 < len(found) and "when" in found[at + 1].tags
            )
    return cuts


def _interrupts(found: list[Term], at: int, start: int) -> bool:
    """Whether a comma parts a negation from its verb: "never, ever use emoji"."""
    if at - start > 5 or at + 1 == len(found) or not found[at + 1].tags & {"lasting", "verb"}:
        return False
    so_far = found[start:at]
    negated = any(term.text in ("never", "dont", "do not") for term in so_far)
    return negated and all(
        term.tags & {"not", "lasting", "please", "stop"} and "verb" not in term.tags for term in so_far
    )


def _in_list(found: list[Term], at: int) -> bool:
    """Whether a comma is the one in "no bullets, tables or emoji" or in "short, friendly emails"."""
    if at + 2 >= len(found) or not (found[at - 1].cue and found[at + 1].cue):
        return False
    return bool(found[at + 2].tags & {"or", "task", "draft"})


def _joins_clauses(before: Term, joint: Term, after: Term) -> bool:
    if joint.text == "so":
        return bool(after.tags & _OPENS_CLAUSE)
    if before.cue or "praise" in before.tags:
        return not after.tags & _CONTINUES_LIST
    return bool(after.tags) and not after.tags & _NOUN


def _reports(own: list[Term]) -> bool:
    for at, term in enumerate(own):
        tags = term.tags
        if tags & {"i", "said", "retract"} and not any("reports" in later.tags for later in own[at + 2 :]):
            return False
        if "lasting" in tags and (at == 0 or own[at - 1].tags & {"please", "filler", "not", "modal", "want"}):
            return False
        if "reports" in tags:
            return not (at and own[at - 1].tags & {"not", "you", "cue"})
        if term.text in ("tell", "remind", "ask") and at + 2 < len(own) and not own[at + 1].tags:
            return True
    return False


def head(own: list[Term]) -> int:
    """Where the clause proper starts, after "OK so from now on" and "in meeting notes"."""
    phrase = False
    for at, term in enumerate(own):
        tags = term.tags
        if "when" in tags or ("not" in tags and "always" not in tags):
            return at
        if not tags.isdisjoint(_LEADING):
            phrase = False
        elif "in" in tags:
            phrase = True
        elif not phrase or term.cue or (tags & _OPENS_CLAUSE and not tags & _NOUN):
            return at
    return len(own)


def _mood(own: list[Term], tags: set[str], task: list[str]) -> Mood:
    at = head(own)
    if at == len(own):
        return "names"
    first = own[at].tags
    if "when" in first or "except" in first:
        return "condition"
    if "why" in first or "lack" in first:
        return "describes"
    if own[at].text in ("can", "could") and any(term.text == "be" for term in own):
        return "asks"  # "can reports be shorter?"
    if "asks" in first or ("is" in first and not first & {"it", "seems", "not"} and at + 1 < len(own)):
        return "question"
    if first & {"please", "retract"} or _is_order(own, at) or ("you" in first and "release" in tags):
        return "asks"
    if "i" in first:
        if _wants(own[at + 1 :]) or tags & {"retract", "release"}:
            return "asks"
        return (
            "describes" if tags & {"too", "cure"} and ("cure" in tags or tags & {"it", "your"}) else "aside"
        )
    if "they" in first or (own[at].text == "they" and not tags & {"is", "modal"}):
        return "aside"
    return "asks" if _is_demand(own[at:], tags) else _by_subject(own, at, tags, task)


def _is_demand(own: list[Term], tags: set[str]) -> bool:
    """As in "reports should be short" and "bullets work best"."""
    first = own[0].tags
    if (
        "please" in tags
        or "want" in first
        or ("task" in first and "want" in tags)
        or ("taste" in tags and first & {"your", "draft", "task", "cue"})
    ):
        return True
    verb = next((term.tags for term in own if term.tags & {"modal", "is", "i"}), first)
    return "modal" in verb


def _is_order(own: list[Term], at: int) -> bool:
    """No list holds every verb, so a bare word that stands where an order would is taken for one."""
    tags, word = own[at].tags, own[at].text
    after = own[at + 1].tags if at + 1 < len(own) else None
    if "verb" in tags:
        return not (after and after & {"is", "modal"})
    if tags - _NOUN - {"glue"} or word in _PAST or (word.endswith(("ed", "ing", "s")) and word[-2:] != "ss"):
        return False
    if at and "always" in own[at - 1].tags:
        return True
    return (
        not tags
        and bool(after and after & _OBJECT)
        and not any("is" in term.tags for term in own[at : at + 4])
    )


def _wants(rest: list[Term]) -> bool:
    """Whether the verb after "I" is one of wanting: "I always want", but not "I forget what I want"."""
    for term in rest:
        if "want" in term.tags:
            return True
        if not term.tags & {"lasting", "usual", "not", "filler", "degree", "glue"} and term.text not in (
            "do",
            "am",
            "was",
        ):
            return False
    return False


def _by_subject(own: list[Term], at: int, tags: set[str], task: list[str]) -> Mood:
    first = own[at]
    if "you" in first.tags:
        return "describes"
    if first.tags & {"not", "change", "verb"} and "is" not in first.tags and "unwanted" not in tags:
        return (
            "asks" if first.tags & {"change", "verb"} or first.text not in ("no", "not", "less") else "names"
        )
    verb = next((i for i in range(at, len(own)) if _is_finite(own, i, at)), None)
    if verb is not None:
        subject = own[at : max(verb, at + 1)]
        last = next((t for t in reversed(subject) if not t.tags & {"filler", "degree", "usual"}), first)
        ours = last.tags & _OURS or first.tags & {"your", "cue"} or last.text.removesuffix("s") in task[-1:]
        return "describes" if ours or last.tags & {"seems", "not"} else "aside"
    if at and not first.tags and "always" in own[at - 1].tags:
        return "aside"  # "never seen that"
    return "describes" if first.tags & {"it", "your"} and "too" in tags else "names"


def _is_finite(own: list[Term], at: int, start: int) -> bool:
    tags = own[at].tags
    if "is" in tags or "unwanted" in tags:
        return True
    # What stands between a subject and "always" is followed by its verb: "builds always take long".
    follows = own[at + 1].tags if at + 1 < len(own) else {"cue"}
    return (
        "always" in tags
        and at > start
        and ("verb" in follows or not follows & {"cue", "in", "glue", "not", "a"})
    )
