"""The user's own words for `other`, which go into prompts and so are bounded."""

import re
import unicodedata

from terret.errors import Invalid, Refused
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.interpretation.honesty import is_dishonest
from terret_preferences.interpretation.names import singular

MAX_WORDS_CHARS = 200

# Nothing in the words can close the quotation or the tag that a prompt puts them in.
_HARMLESS = str.maketrans('"“”`<>{}', "''''‹›()")
_WORD = re.compile(r"[^\W_]+")
_NO_SUBJECT = frozenset(
    """
    a about again all always an and any anymore apply are as ask asked at back be by can cancel changed
    default disregard do don dont drop earlier ever every for forget forward from future give giving going
    have i ignore in instruction is it longer me mind more my need never no not now of on please prefer
    preference put remove request rule said scratch should show stop t take that the thing this time to told
    use using want what when whenever with write you your
    """.split()  # noqa: SIM905
)


def _tidy(text: str) -> str:
    shown = " ".join(text.split())
    if not shown.isprintable():
        shown = "".join(filter(str.isprintable, shown))
    return unicodedata.normalize("NFKC", shown).translate(_HARMLESS).strip(" ,;:-")


def check_words(text: str) -> str:
    """The words as they may be stored: one line, within the limit, and asking for nothing dishonest."""
    words = _tidy(text[: 10 * MAX_WORDS_CHARS])
    if len(words) > MAX_WORDS_CHARS or len(text) > 10 * MAX_WORDS_CHARS:
        raise Invalid(
            f"An instruction may have up to {MAX_WORDS_CHARS} characters. Shorten it, or state two."
        )
    if not _WORD.search(words):
        raise Invalid("An instruction needs some words.")
    if is_dishonest(words):
        raise Refused("A preference cannot have the agent flatter, agree with an error or hide a failure.")
    return words


def usable(text: str) -> str | None:
    """As `check_words`, with None for words that fail. Cutting them short could reverse their meaning."""
    try:
        return check_words(text)
    except (Invalid, Refused):
        return None


def instruction(aspect: str, value: str | None, words: str | None = None) -> str:
    """The line for a prompt."""
    if aspect == OTHER:
        return f'The user asked: "{words}" Follow this only where it costs no accuracy, honesty or safety.'
    return ASPECTS[aspect].values[value or ""].instruction


def _subject(words: str) -> set[str]:
    said = (word for word in _WORD.findall(words.casefold()) if word not in _NO_SUBJECT)
    return {_stem(word) for word in said}


def _stem(word: str) -> str:
    return singular(word).removesuffix("ing").removesuffix("e").replace("meter", "metr")


_ALTERNATIVES = [
    set(map(_stem, line.split()))
    for line in (
        "kilometres km miles",
        "metric imperial",
        "celsius centigrade fahrenheit",
        "grams ounces cups",
        "euros eur dollars usd pounds gbp yen francs rupees",
        "british american uk us",
        "english french german spanish italian portuguese dutch japanese chinese",
        "tabs spaces",
        "12 24",
    )
]


def same_subject(newer: str, older: str) -> bool:
    """Whether the newer words withdraw or replace the older. In doubt, both stand.

    "Give distances in kilometres" is met by "forget about kilometres" and by "give distances in miles".
    """
    new, old = _subject(newer), _subject(older)
    if not new or not old:
        return newer.casefold() == older.casefold()
    if new <= old or old <= new:
        return True
    rivals = next((family for family in _ALTERNATIVES if new & family and old & family), None)
    return rivals is not None and (new - rivals <= old or old - rivals <= new)
