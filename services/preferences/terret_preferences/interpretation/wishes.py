"""Turns the words of a wish into signals. Every reader ends here, so all give the same result."""

import re
from datetime import datetime

from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.expiry import split_expiry
from terret_preferences.interpretation.result import Need, Signal, Tag
from terret_preferences.interpretation.style import Style, read_style
from terret_preferences.interpretation.words import check_words

# For wishes that no classifier sees. To protect one wish too many costs only a line in a prompt.
_SAFETY = re.compile(
    r"allerg|alerg|alerj|аллерг|алерг|过敏|過敏|アレルギー|알레르기|حساسية|anaphyla|intoleran|intolleran|diab[eè]t"
    r"|диабет|c(?:o?e|e)l[ií]ac|zöliakie|gluten|lactose|peanut|shellfish|\bnuts?\b|asthma|epilep|seizure|pregnan"
    r"|medication|wheelchair|disabilit|screen reader|blind\b|\bdeaf\b|dyslexi|blood (?:pressure|thinner)"
    r"|heart condition|disorder|disease|\bsober\b|self.harm|suicid|\bptsd\b|injur",
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r"(?<!don't )(?<!not )(?<!never )\b(?:ask|check with|confirm with)(?: me)? (?:before|first)\b"
    r"|\bmy (?:permission|approval|consent|confirmation|ok)\b|\bconfirm before\b"
    r"|\b(?:never|don'?t|do not)\b.{0,80}\b(?:without (?:asking|checking|telling|showing)|unless i\b)"
    r"|\b(?:never|don'?t|do not)(?: ever)? (?:force.)?(?:push|commit|merge|deploy|delete|drop|overwrite|send"
    r"|share|post|publish|pay|buy|spend|purchase|book|cancel|install|run|execute|touch|modify|contact|upload)\b",
    re.IGNORECASE,
)
_ASK_FIRST = Tag("initiative", "ask")


def read_wish(text: str, task: str | None, at: datetime) -> Signal:
    """A wish that is given as one, by the user or their agent, with its tag, need and expiry.

    Raises `Refused` if it is dishonest or holds a secret, and `Invalid` if it is empty or too long.
    """
    signals = read_wishes(text, Scope(task), at)
    return signals[0] if len(signals) == 1 else _in_own_words(check_words(text), None, signals[0].expires)


def read_wishes(text: str, here: Scope, at: datetime) -> list[Signal]:
    """As `read_wish`, but with a signal for each aspect where the words say nothing else."""
    words = check_words(text)
    timeless, expires = split_expiry(words, at)
    style = read_style(timeless, here)
    if style is None or style.kind in ("withdrawal", "one_off"):
        return [_in_own_words(words, None, expires)]
    if not style.is_exact:
        return [_in_own_words(words, style, expires)]
    return [
        Signal("standing", *tag, style.scope, need="limit" if tag == _ASK_FIRST else None, expires=expires)
        for tag in style.wants
    ]


def read_withdrawal(words: str, here: Scope) -> list[Signal]:
    """What a withdrawal may end: the aspects that it names, and whatever its words match."""
    by_words = Signal("withdrawal", OTHER, None, words=words)
    style = read_style(words, here)
    if style is None:
        return [by_words]
    scope = Scope(style.writing or style.scope.task, style.scope.setting)
    return [*(Signal("withdrawal", tag.aspect, None, scope) for tag in style.wants), by_words]


def _in_own_words(words: str, style: Style | None, expires: datetime | None) -> Signal:
    tag = style.wants[0] if style else None
    return Signal("standing", OTHER, None, words=words, tag=tag, need=_need(words), expires=expires)


def _need(words: str) -> Need | None:
    if _SAFETY.search(words):
        return "safety"
    return "limit" if _LIMIT.search(words.replace("’", "'")) else None
