"""The tasks and settings that a clause names."""

from terret_preferences.interpretation.english.clauses import Clause
from terret_preferences.interpretation.english.grammar_words import SETTINGS
from terret_preferences.interpretation.english.terms import Term
from terret_preferences.interpretation.names import key, singular

_INTRODUCES = frozenset(
    {"in", "verb", "want", "every", "the", "your", "cue", "about", "glue", "lasting", "and"}
)
_NOT_A_NAME = frozenset(
    {"new", "other", "own", "single", "subsequent", "later", "whole", "drafting", "doing"}
)


def tasks(clause: Clause, here: str | None, cued: bool) -> tuple[list[str], bool]:
    """The tasks named, and whether as a kind ("reports", "every report") and not as one piece of work.

    An unknown plural counts only beside a known aspect: "keep changelogs short", but not "in kilometres".
    """
    own, words = clause.terms, (here or "").split()
    named, generic = [], False
    end = 0
    for at, term in enumerate(own):
        if at < end or not _is_noun(term, words, own[at - 1] if at else None):
            continue
        end = at + 1
        while (
            end < len(own)
            and _is_noun(own[end], words, own[end - 1])
            and (not _is_plural(own[end - 1]) or ("task" in own[end].tags and not own[end - 1].tags))
        ):
            end += 1
        run, lead = own[at:end], own[max(at - 2, 0) : at]
        while (
            len(run) > 1
            and not run[-1].tags
            and not _is_plural(run[-1])
            and singular(run[-1].text) not in words
        ):
            run = run[:-1]
        near = lead[-1].tags if lead else frozenset()
        kind = _is_plural(run[-1]) or "every" in near or "these" in near
        name = _task(run, here, cued and (not lead or bool(near & _INTRODUCES)))
        framed = kind or name == here or clause.mood == "condition" or _placed(lead)
        if name and (framed or (cued and "a" not in near)):
            named.append(name)
        particular = ("the" in near and lead[-1].text == "the") or ("it" in near and "these" not in near)
        known = name == here or "task" in run[-1].tags or "every" in near
        if ((name and known) or run[-1].text in _REPLIES) and not particular and "these" not in near:
            generic = generic or kind or (clause.mood == "condition" and "a" in near)
    return named, generic


_REPLIES = frozenset({"answers", "replies", "responses", "messages", "explanations", "outputs"})


def _placed(lead: list[Term]) -> bool:
    return any("in" in term.tags for term in lead)


def _is_plural(term: Term) -> bool:
    return singular(term.text) != term.text


def _is_noun(term: Term, words: list[str], before: Term | None) -> bool:
    tags = term.tags
    if "verb" in tags and (before is None or before.tags & {"always", "please", "not", "you", "lasting"}):
        return False
    return not tags or "task" in tags or "draft" in tags or (not term.cue and singular(term.text) in words)


def _task(run: list[Term], here: str | None, any_plural: bool) -> str | None:
    last = run[-1]
    name = key(" ".join(term.text for term in run if term.text not in _NOT_A_NAME))
    if name is None:
        return None
    if here:
        said, words = name.split(), here.split()
        # "Reports", "weekly status reports" and "status updates", said of a status report, all mean it.
        if f" {here} " in f" {name} " or ("draft" not in last.tags and said == words[-len(said) :]):
            return here
        if len(words) > 1 and said[:-1] == words[:-1] and last.tags & {"task", "draft"}:
            return here
    if "task" in last.tags:
        return "email" if name == "mail" else name
    if "draft" in last.tags:
        return name if len(run) > 1 and not run[0].tags and any_plural and last.text in _REPLIES else None
    return name if any_plural and _is_plural(last) and name not in SETTINGS else None


def setting(clause: Clause, here: str | None) -> str | None:
    """The place, audience or role that the clause names: the agent's own name for it, if that is known."""
    own = clause.terms
    conditional = clause.mood == "condition"
    words = (here or "").split()
    usual = next((SETTINGS[word] for word in words if word in SETTINGS), None)
    if "place" in clause.tags:
        return here
    if conditional and len(own) > 1 and own[1].text in ("the", "a") and own[0].text != "during":
        return None  # "when the train leaves" is about the train
    placed = conditional
    for at, term in enumerate(own):
        placed = placed or (
            "in" in term.tags and not any(t.text in ("a", "an") for t in own[at + 1 : at + 2])
        )
        if not placed or (at + 1 < len(own) and "task" in own[at + 1].tags):
            continue
        word = singular(term.text)
        if (word in words and not term.tags & {"in", "the", "a"}) or (usual and SETTINGS.get(word) == usual):
            return here
        if word in SETTINGS and (
            conditional or word != term.text or own[at - 1].text != "the" or word == "car"
        ):
            return SETTINGS[word] if SETTINGS[word] in ("driving", "mobile") else word
    if (
        conditional
        and len(own) <= 5
        and (own[0].text in ("while", "during") or any(t.text in ("im", "i am") for t in own))
    ):
        return key(" ".join(term.text for term in own if not term.tags))
    return None
