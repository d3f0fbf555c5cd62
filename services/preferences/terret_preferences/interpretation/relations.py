"""How a newer wish bears on an older one. It needs no model, so it can run inside a transaction.

Likeness of meaning cannot tell "use X" from "don't use X", or peanuts from walnuts. So two wishes are
compared by what each asks for and what each rejects, and any word that only one has keeps both in force.
"""

import re
from typing import Literal, NamedTuple

from terret_preferences.interpretation.names import singular

Relation = Literal["same", "contradicts", "unrelated"]

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+[+#]*|[,;.]")
_SYNONYMS = {
    r"\b(?:instead of|rather than|no longer|no more|leave out)\b": "not",
    r"\b(prefer \w+(?: \w+)?) (?:to|over)\b": r"\1, not",
    r"\b(?:kilomet(?:re|er)s?|kms)\b": "km",
    r"\b(?:kilograms?|kilos)\b": "kg",
    r"\bcentigrade\b": "celsius",
    r"\b(?:my name is|i go by|address me as|refer to me as|nenn mich|appelle.moi|llámame|chiamami"
    r"|зови меня)\b|叫我": " call me ",
    r"\b(?:from (?:now|here) on|going forward|in (?:the )?future|by default|every time|ab jetzt|de ahora en"
    r" adelante|[aà] partir de (?:ahora|maintenant|agora))\b|以后|从现在开始|总是|永远": " ",
}
_NEGATIONS = frozenset(
    """
    not no never dont doesnt cant cannot shouldnt mustnt stop quit avoid without skip omit hate dislike
    nicht nie niemals kein keine ne jamais nunca non mai não nooit geen не никогда 不 别
    """.split()  # noqa: SIM905
)
_EMPTY = frozenset(
    """
    a about add adding again all also always am an and answer answering answers any anymore are as be can
    could d do enjoy ever for give giving i id im in include including is it just keep language like love m me
    more my need now of ok on please prefer put rather really remember replies reply replying respond
    responding responses should show speak system talk that the them to told unit units us use using want will
    with would write writing wrote you your bitte immer mehr toujours pas siempre sempre всегда 请 要
    """.split()  # noqa: SIM905
)
_TAKES_BACK = frozenset(
    """
    apply applies asked back before cancel change changed delete disregard drop earlier forget go have ignore
    instruction ive memory mind normal preference remove request rule said scratch switch take thing undo what
    vergiss oublie olvida dimentica esqueça забудь was ich über gesagt habe ce que jai dit sur lo dije sobre
    """.split()  # noqa: SIM905
)
_STOPS = re.compile(r"(?:please |ok,? )?(?:stop|quit|no more|don'?t(?! need| have)|do not(?! need| have))\b")
_MAY_HAVE_MANY = re.compile(r"\bi (?:also )?(?:like|love|enjoy|speak)\b|\balso\b", re.IGNORECASE)
_GOES_BACK = re.compile(r"\b(?:go|switch|change) back to\b")
_ALTERNATIVES = (
    "km miles",
    "metric imperial",
    "celsius fahrenheit",
    "kg pounds",
    "grams ounces cups",
    "euros eur dollars usd pounds gbp yen francs rupees",
    "british american canadian australian",
    "tabs spaces",
    "single double",
    "npm pnpm yarn",
    "apa mla chicago harvard",
    """english french german spanish italian portuguese dutch polish russian ukrainian turkish swedish arabic
    hindi japanese chinese korean deutsch englisch français anglais español inglés italiano português""",
)
_MEASURED = "distance price temperature weight amount spelling indent indentation quote style citation"
_BOUNDS = "under within most max maximum limit word sentence line character space hour decimal"
_HAS_ONE_VALUE = (("call",), ("liv",), ("pronoun",), ("timezon",), ("tim", "zon"), ("sign", "email"))
"""The stems that open a wish of which only one can hold: "call me …", "I live in …"."""


class _Terms(NamedTuple):
    wanted: tuple[str, ...]
    rejected: tuple[str, ...]


def _stem(word: str) -> str:
    stem = singular(word)
    if len(stem) > 5:
        stem = re.sub(r"(?:([^lsd])\1(?=ing$))?ing$", r"\1", stem)
    return stem.removesuffix("e").replace("iz", "is") or word


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


_FAMILIES = [_stems(family) for family in _ALTERNATIVES]


def relate(newer: str, older: str) -> Relation:
    """Whether two wishes say the same, cannot both be followed, or neither. In doubt they are unrelated."""
    if newer.casefold() == older.casefold():
        return "same"
    new = _terms(newer)
    old = _terms(older)
    if (new == old and any(new)) or _is_same_choice(new, old):
        return "same"
    if _rejects(new, old) or _rejects(old, new):
        return "contradicts"
    may_have_many = _MAY_HAVE_MANY.search(newer) or _MAY_HAVE_MANY.search(older)
    return "contradicts" if _are_alternatives(new.wanted, old.wanted) and not may_have_many else "unrelated"


def withdraws(withdrawal: str, older: str) -> bool:
    """Whether the words of a withdrawal, such as "Forget about kilometres", name an older wish."""
    named = _terms(withdrawal, ignored=_TAKES_BACK)
    old = _terms(older, ignored=_TAKES_BACK)
    if _GOES_BACK.search(withdrawal.casefold()):
        return _are_alternatives(named.wanted, old.wanted)
    subject = {*named.wanted, *named.rejected}
    if _STOPS.match(withdrawal.casefold().replace("’", "'")):  # it cannot end a wish that it agrees with
        return bool(subject) and subject <= set(old.wanted) and 2 * len(subject) > len(old.wanted)
    return bool(subject) and subject <= {*old.wanted, *old.rejected}


def _terms(words: str, ignored: frozenset[str] = frozenset()) -> _Terms:
    """The stems that carry a wish's meaning. A negation holds to the end of its clause."""
    text = re.sub("['’]", "", words.casefold())
    for pattern, replacement in _SYNONYMS.items():
        text = re.sub(pattern, replacement, text)
    wanted: list[str] = []
    rejected: list[str] = []
    is_negated = False
    for word in _WORD.findall(text):
        if word in (",", ";", ".", "but"):
            is_negated = False
        elif word in _NEGATIONS:
            is_negated = not is_negated or word == "jamais"
        elif word not in _EMPTY and word not in ignored:
            (rejected if is_negated else wanted).append(_stem(word))
    return _Terms(tuple(wanted), tuple(rejected))


def _is_same_choice(new: _Terms, old: _Terms) -> bool:
    """As "use tabs" and "use tabs, not spaces" are."""
    chosen = {*new.wanted, *new.rejected, *old.rejected}
    return bool(new.wanted) and new.wanted == old.wanted and any(chosen <= family for family in _FAMILIES)


def _rejects(first: _Terms, second: _Terms) -> bool:
    return bool(first.rejected) and set(first.rejected) == set(second.wanted)


def _are_alternatives(new: tuple[str, ...], old: tuple[str, ...]) -> bool:
    """Whether they differ only in a choice that can go one way: a language, a unit, a name or a bound."""
    only_new = set(new) - set(old)
    only_old = set(old) - set(new)
    shared = set(new) & set(old)
    if not only_new or not only_old:
        return False
    if any(new[: len(opening)] == opening == old[: len(opening)] for opening in _HAS_ONE_VALUE):
        return not {"when", "if", "unless", "befor", "after", "at"} & {*new, *old}
    if all(map(str.isdigit, only_new | only_old)):
        return bool(shared & _stems(_BOUNDS))
    measured = _stems(f"{_MEASURED} english antworte auf réponds responde en")
    if only_new & _stems(_MEASURED) and only_old & _stems(_MEASURED):
        return False
    differing = (only_new | only_old) - _stems(_MEASURED)
    is_one_choice = any(
        differing <= family and only_new & family and only_old & family for family in _FAMILIES
    )
    return is_one_choice and shared <= measured
