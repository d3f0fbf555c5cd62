"""What a style word is said of: the agent's writing, or something in the world.

The world has too many nouns to list, so whatever is not known as writing is taken for it. That is the safer
mistake: the user's words are then kept, and they are true to either meaning.
"""

from terret_preferences.interpretation.english.grammar_words import SETTINGS
from terret_preferences.interpretation.english.terms import Term, phrases
from terret_preferences.interpretation.names import singular

_GRADED = frozenset({"quality", "virtue", "change"})
_OURS = frozenset({"task", "draft", "it", "you", "i", "cue", "anywhere"})
_LINKS = frozenset({"degree", "more", "too", "not", "modal", "lasting", "usual", "filler", "please"})
_OPENS_PHRASE = frozenset({"the", "a", "every", "your"})
_COPULAS = frozenset(
    phrases("be, to, as, is, are, that is, stay, staying, remain, kept, run, get, go, nice, and")
)
_RELATIVES = frozenset({"that", "which"})
_PREPOSITIONS = frozenset(phrases("between, before, after, by, near, into, as, over, under, like"))
_TAKES_OBJECT = frozenset(phrases("keep, make, keeping, making, let, want, like, prefer"))
_NOT_ADVERBS = frozenset(phrases("fly, family, assembly, supply, friendly"))
_MANNER = frozenset(
    phrases("""
        paragraph, section, line, count, communication, interaction, exchange, vibe, mood,
        delivery, approach, attitude, vocabulary, reasoning, communicate, something, yourself, act, come, em,
        display, render, return, produce, insert
    """)
)
# Said of little but writing, so an unknown plural beside one is a kind of work.
_ONLY_OF_WRITING = frozenset(
    phrases("""
        concise, succinct, terse, terser, pithy, punchy, verbose, detailed, thorough, comprehensive, in depth,
        skimmable, conversational, chatty, colloquial, to the point
    """)
)
_ALSO_OBJECTS = frozenset(phrases("table, tables, grid, a grid, background, depth, warm up, opener"))
_HANDLES = frozenset(phrases("book, reserve, buy, order, find, request, clear, set, take"))
_PLACES = frozenset(
    phrases("near, outside, inside, outdoors, outdoor, indoors, upstairs, beside, window, corner, quiet")
)
_ON_A_PAGE = frozenset(phrases("top, bottom, end, start, beginning, page, first, last"))


def without_worldly(own: list[Term], task: str | None) -> list[Term] | None:
    """The terms with such style words made unknown, or None if there are none."""
    kind = task.rpartition(" ")[2] if task else None
    worldly: list[int] = []
    for at, term in enumerate(own):
        if term.cue is None:
            continue
        if term.text in _ALSO_OBJECTS:
            foreign = _is_object(own, at)
        elif term.cue[0] in ("initiative", "format") or term.tags.isdisjoint(_GRADED):
            continue
        elif worldly and all(_links(t) or "or" in t.tags for t in own[worldly[-1] + 1 : at]):
            foreign = True  # "small and friendly"
        else:
            foreign = _describes_world(own, at, kind)
        if foreign:
            worldly.append(at)
    if not worldly:
        return None
    return [Term(t.text) if at in worldly or "weak" in t.tags else t for at, t in enumerate(own)]


def _is_adverb(word: str) -> bool:
    return word.startswith("in ") or (word.endswith("ly") and word not in _NOT_ADVERBS)


def _links(term: Term) -> bool:
    if not term.tags:
        return term.text in _COPULAS or _is_adverb(term.text)
    return term.text in _COPULAS or (not term.tags.isdisjoint(_LINKS) and "want" not in term.tags)


def _is_noun(own: list[Term], at: int) -> bool:
    """An unknown word, or a verb where only a noun can stand: "the schedule", "keep calls"."""
    tags = own[at].tags
    if not tags:
        return True
    if not at or not tags.isdisjoint(_OURS) or not ("verb" in tags or "is" in tags):
        return False
    before = own[at - 1]
    return not before.tags.isdisjoint(_OPENS_PHRASE) or (
        before.text in _TAKES_OBJECT and own[at].text not in _COPULAS
    )


def _describes_world(own: list[Term], at: int, kind: str | None) -> bool:
    rest = own[at + 1 : at + 2]
    if rest and ("task" in rest[0].tags or "draft" in rest[0].tags):
        return False  # "short answers"
    if rest and "work" in rest[0].tags and at and "a" in own[at - 1].tags:
        return rest[0].text not in (kind, "list")  # "a loose schedule"
    subject = _subject(own, at)
    if subject is None:
        return False
    if _is_adverb(own[at].text) and any("verb" in term.tags for term in own[:at]):
        return False  # "explain code thoroughly" is about the explaining
    word = own[subject].text
    noun = singular(word)
    if noun == kind or noun in _MANNER:
        return False
    return not (own[at].text in _ONLY_OF_WRITING and noun != word and noun not in SETTINGS)


def _subject(own: list[Term], at: int) -> int | None:
    """The unknown word that this one is predicated of: "keep the WALK to the station short", "FLY direct"."""
    at -= 1
    while at >= 0 and (_links(own[at]) or (own[at].text in _RELATIVES and at and _is_noun(own, at - 1))):
        at -= 1
    if at > 0 and own[at].text == "something":
        return at - 1 if own[at - 1].text in _HANDLES else None
    while at >= 0 and _is_noun(own, at):
        head = at
        while at >= 0 and own[at].text not in _PREPOSITIONS:
            if own[at].tags & {"task", "draft", "your"}:
                return None  # "keep email subjects short"
            if not _is_noun(own, at) and own[at].tags.isdisjoint(_OPENS_PHRASE):
                break
            at -= 1
        if at < 0 or not (own[at].text in _PREPOSITIONS or own[at].tags & {"in", "about"}):
            return head
        at -= 1
    return None


def _is_object(own: list[Term], at: int) -> bool:
    """Whether it is a table to sit at: by its place, or by a verb that is not one of writing."""
    rest = own[at + 1 : at + 5]
    if any(term.tags & {"task", "draft", "cue"} or term.text in _ON_A_PAGE for term in rest):
        return False
    if rest and (rest[0].text in _PLACES or rest[0].text in ("away", "close", "next")):
        return True
    if len(rest) > 2 and rest[0].text in ("by", "on", "at", "in") and rest[1].text == "the":
        return True
    verb = at - 1
    if verb > 0 and not own[verb].tags and own[verb - 1].tags & _OPENS_PHRASE:
        verb -= 1  # "a corner table"
    while verb >= 0 and (own[verb].tags & _OPENS_PHRASE or own[verb].text in ("me", "us")):
        verb -= 1
    if verb < 0 or own[verb].text in _MANNER:
        return False
    placed = own[verb].text in ("at", "on") and verb < at - 1  # but not "go easy on tables"
    if placed or own[verb].text in _HANDLES or own[at - 1].text in _PLACES:
        return True
    opens = verb == 0 or bool(own[verb - 1].tags & {"lasting", "please", "not"})
    return opens and not own[verb].tags and verb < at - 1
