"""Whether a request asks for a skill that it names, refuses it, or merely mentions it."""

from collections.abc import Sequence
from enum import Enum, IntEnum

from terret.skills import grammar

QUOTES = ('"', "`", "'")


class Stance(IntEnum):
    """What a request means by a skill's name."""

    WORD = 0
    """Not the name at all, but the everyday word."""
    REFUSED = 1
    MENTIONED = 2
    UNLIKELY = 3
    """In doubt, and taken as a mention unless a chat model says otherwise."""
    LIKELY = 4
    """In doubt, and taken as a request unless a chat model or the rest of the request says otherwise."""
    REQUESTED = 5


class Form(Enum):
    """How surely a spelling is a name."""

    COINED = "a name that means nothing else"
    EVERYDAY = "a name that is also an everyday word or phrase"
    SHORT = "a name without its subtitle or a suffix such as API, which may be the topic as well"


def read_stances(text: bytes, spans: Sequence[tuple[int, int]], forms: Sequence[Form]) -> list[Stance]:
    """The stance towards each name in plain text."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    gaps = [text[start:end].decode() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    normalised = [_normalise(gap.lower()) for gap in gaps]
    stances: list[Stance] = []
    for number, ((start, end), form) in enumerate(zip(spans, forms, strict=True)):
        before = grammar.SENTENCE_END.split("\0".join(normalised[: number + 1])[-120:])[-1]
        after = "\0".join(normalised[number + 1 :])[:160]
        left = gaps[number][-40:]
        right = gaps[number + 1]
        quoted = left.endswith(QUOTES) and right.startswith(QUOTES)
        marked = quoted or _stands_out(text[start:end], text, before, after)
        stance = _read(before, after, form, marked)
        if stance is Stance.LIKELY and form is not Form.COINED and _is_in_title(left, right):
            stance = Stance.UNLIKELY
        follows_unwanted = number > 0 and stances[-1] in (Stance.REFUSED, Stance.MENTIONED)
        if follows_unwanted and _listed(normalised[number], after):
            stance = stances[-1]
        stances.append(stance)
    return stances


def _normalise(gap: str) -> str:
    """The text between two names, with single spaces and only the punctuation that the patterns know."""
    if "  " in gap or grammar.UNUSUAL_CHARACTER.search(gap):
        return grammar.SPACING.sub(" ", gap.replace("\0", " "))
    return gap


def _stands_out(written: bytes, text: bytes, before: str, after: str) -> bool:
    """Whether it is written as only a name would be. A sentence's first capital and "the PDF" are not."""
    if b"_" in written:
        return True
    if written.islower() or text.isupper():
        return False
    if written.isupper():
        return not grammar.DETERMINER.search(before)
    return bool(before.strip()) or b" " in written or not written.istitle() or after.startswith(",")


def _is_in_title(left: str, right: str) -> bool:
    return bool(grammar.TITLE_BEFORE.search(left) or grammar.TITLE_AFTER.match(right))


def _listed(gap: str, after: str) -> bool:
    """Whether a name shares the last one's stance: it does in "not A, B or C", but not in "not A, B"."""
    return bool(grammar.JOINS.fullmatch(gap) or (gap.strip() == "," and grammar.LIST_CONTINUES.match(after)))


def _read(before: str, after: str, form: Form, marked: bool) -> Stance:
    """The stance towards one name, from the text before and after it. `marked` if it is written as a name."""
    clause = grammar.CLAUSE_END.split(before)[-1]
    indefinite = before.endswith((" a ", " an "))  # as in "a weather app"
    as_tool = bool(grammar.AS_TOOL.match(after)) and not indefinite
    name_like = marked or as_tool or form is Form.COINED
    used = grammar.USED.search(clause)
    if grammar.CALLED.search(before) or ((name_like or used) and grammar.INSISTED.search(before)):
        return Stance.REQUESTED
    narrating = bool(grammar.NARRATES.search(clause)) and not grammar.WISHES.search(clause)
    if grammar.NEGATED.search(clause) or grammar.EXCLUDED.search(before):
        if name_like and narrating and _read_back_reference(after) is Stance.REQUESTED:
            return Stance.REQUESTED
        in_phrase = grammar.DETERMINER.search(before) or before.endswith("n't ")
        bare = grammar.ENDS.match(after) and not in_phrase
        return Stance.REFUSED if name_like or used or bare else Stance.WORD
    if grammar.RULED_OUT.match(after):
        return Stance.REFUSED
    if used and (not narrating or used[0].startswith("via")):
        only_a_name = name_like or grammar.ENDS.match(after) or clause.endswith(("use ", "via "))
        return Stance.REQUESTED if only_a_name else Stance.UNLIKELY
    if name_like:
        return _read_statement(clause, after, narrating) or _read_name(before, clause, after, form, as_tool)
    return _read_word(before, after, not narrating and bool(grammar.TAKEN.search(clause)), form)


def _read_statement(clause: str, after: str, narrating: bool) -> Stance | None:
    """The stance of a clause that says something of the skill, or None for one that does not."""
    if not narrating and (grammar.WILL_DO.match(after) or grammar.CONSULTED.search(clause)):
        return Stance.REQUESTED
    subject = narrating or clause.lstrip().startswith("the ") or not grammar.TAKEN.search(clause)
    criticised = subject and grammar.CRITICISED.match(after)
    if not (narrating or criticised or (subject and grammar.STATES.match(after))):
        return Stance.MENTIONED if grammar.ASIDE.search(clause) else None
    return _read_back_reference(after) or (Stance.REFUSED if criticised else Stance.MENTIONED)


def _read_back_reference(after: str) -> Stance | None:
    """The stance of a later "use it again" or "don't use it", or None where there is none."""
    if match := grammar.BACK_REFERENCE.match(after):
        return Stance.REFUSED if match["negation"] else Stance.REQUESTED
    return None


def _read_name(before: str, clause: str, after: str, form: Form, as_tool: bool) -> Stance:
    """The stance towards what is surely a name, where no clause says anything of it."""
    if as_tool or (form is Form.COINED and grammar.WORKED.search(clause)):
        return Stance.REQUESTED
    if grammar.OPENS.search(before) and grammar.ADDRESSED.match(after):
        return Stance.REQUESTED if form is Form.COINED else Stance.LIKELY
    if form is Form.SHORT:
        taken = grammar.TAKEN.search(clause)
        means = taken and not taken[0].startswith(("in", "at")) and grammar.ENDS.match(after)
        return Stance.LIKELY if means else Stance.UNLIKELY
    return Stance.LIKELY


def _read_word(before: str, after: str, taken: bool, form: Form) -> Stance:
    """The stance towards an unmarked word, which counts only where nothing but a name could stand."""
    if form is Form.SHORT or grammar.DETERMINER.search(before):
        return Stance.WORD
    if (
        ((taken or grammar.NOMINATED.search(before)) and grammar.ENDS.match(after))
        or (not before.strip() and grammar.ALONE.match(after))
        or (grammar.OPENS.search(before) and grammar.SINGLED_OUT.match(after))
        or (grammar.AGENT_BEFORE.search(before) and grammar.AGENT_AFTER.match(after))
    ):
        return Stance.LIKELY
    return Stance.UNLIKELY if taken or grammar.OPENS.search(before) else Stance.WORD
