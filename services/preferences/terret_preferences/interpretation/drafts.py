"""Reads edits, choices and suggestions by what differs between two texts."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.result import NOTHING, Reading, Rival, Signal, settled

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)?")
_BULLET = re.compile(r"^[ \t]{0,12}(?:[-*+–]\s|[•‣◦▪·]|\d{1,2}[.)]\s)", re.MULTILINE)
_ROW = re.compile(r"^[^|\n]*\|[^\n]*$|^[^\t\n]+\t[^\n]+$|<tr\b", re.MULTILINE)
_EMOJI = re.compile(r"[\U0001f300-\U0001faff\u2600-\u27bf\u2b50]|(?<!\S)[:;]-?[)D](?!\S)")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=[A-Z])|\n\s*(?=\S)")
_NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\d+(?:[.,:]\d+)*")
_GREETING = re.compile(r"\A\s*(?:(?:hi|hello|hey|dear)\b[^\n,.!]{0,30}[,.!\n]|(?:#|subject:)[^\n]*\n)")
_KNOWN = re.compile(
    r"\b(?:as (?:you|we|you're) (?:\w+ ){0,2}(?:know|remember|recall|aware|heard|saw|discussed|agreed)"
    r"|you(?: will|'ll| may| might)? (?:recall|remember|already know)|to recap|as a reminder"
    r"|as (?:\w+ )?(?:discussed|mentioned|agreed|noted|said))\b"
)
_PREAMBLE = re.compile(
    r"\b(?:background|context|before (?:\w+ ){0,2}(?:get|div|go|start|begin)\w*|history|recap|recall\w*"
    r"|hope (?:this|you)|(?:wanted|writing) to|(?:great|good) question|happy to|certainly|sure|of course"
    r"|over the (?:past|last)|set the (?:scene|stage)|thanks? (?:you )?for|let me|began|originally|as you"
    r"|by way of|first of all|started|ago|back in|last (?:year|quarter|spring|summer|autumn|winter)|so far"
    r"|after (?:a long|much|many|several|weeks|months)|worth|(?:start|begin) (?:with|by)|in recent)\b"
)
_DECISION = re.compile(r"\b(?:we|i) (?:have )?(?:recommend|decided|chose|picked|approved|propose|will)\b")
_CASUAL = frozenset(
    """
    hey hi hiya yo thanks thx cheers yeah yep nope ok okay gonna wanna gotta kinda cool awesome super stuff
    guys folks btw fyi asap lol haha oops sorry totally ping catch grab worries np ya bit quick
    """.split()  # noqa: SIM905
)
_FORMAL = frozenset(
    """
    dear sincerely regards faithfully respectfully kindly hereby herewith pursuant enclosed furthermore
    moreover regarding grateful apologise apologize apologies inform advise advised convenience request shall
    cordially assistance hesitate pleased regret attendance commence endeavour promptly unable acknowledge
    receipt mr ms mrs sir madam please appreciate
    """.split()  # noqa: SIM905
)
_CONTRACTED = ("n't", "'ll", "'re", "'ve", "'m", "'d", "it's", "that's", "let's", "here's", "what's")


class _Draft(NamedTuple):
    text: str
    words: list[str]
    """In lower case, after any greeting or title."""
    format: str
    emoji: int
    casual: set[str]
    formal: int


def _draft(text: str) -> _Draft:
    lower = text.lower().replace("’", "'")
    words = _WORD.findall(lower)
    casual = {*_CASUAL.intersection(words), *("!" if "!" in text else "")}
    if "'" in lower:
        casual.update(word for word in words if word.endswith(_CONTRACTED))
    formal = len(_FORMAL.intersection(words))
    if greeting := _GREETING.match(lower):
        words = words[len(_WORD.findall(greeting[0])) :]
    return _Draft(text, words, _format(text), len(_EMOJI.findall(text)), casual, formal)


def _format(text: str) -> str:
    if "\n" not in text:
        return "bullets" if text.count("•") > 1 else "prose"
    if len(_ROW.findall(text)) > 1:
        return "table"
    return "bullets" if len(_BULLET.findall(text)) > 1 else "prose"


def read_edit(before: str, after: str, here: Scope) -> Reading:
    if before.split() == after.split() and _format(before) == _format(after):
        return Reading("praise")
    old, new = _draft(before), _draft(after)
    if not old.words or not new.words:
        return NOTHING
    signals = list(_differences(old, new, here, edited=True))
    changed = not signals and set(_NAME_OR_NUMBER.findall(before)) != set(_NAME_OR_NUMBER.findall(after))
    return settled(signals, "fact" if changed else "nothing")


def read_choice(options: Sequence[str], chosen: int, here: Scope) -> Reading:
    """A value counts only if it sets the chosen option apart from every other."""
    drafts = [_draft(option) for option in options]
    picked = drafts.pop(chosen)
    against = [list(_differences(other, picked, here, edited=False)) for other in drafts]
    shared = [signal for first in against[:1] for signal in first if all(signal in rest for rest in against)]
    return settled(shared, "nothing")


def _differences(old: _Draft, new: _Draft, here: Scope, edited: bool) -> Iterator[Signal]:
    """The values that `new` has and `old` lacks."""
    reshaped = old.format != new.format
    if reshaped and (new.format != "prose" or len(new.words) >= 0.6 * len(old.words)):
        yield Signal("style", "format", new.format, here)
    if bool(old.emoji) != bool(new.emoji):
        yield Signal("style", "emoji", "some" if new.emoji else "none", here)
    tone = _tone(old, new)
    if tone:
        yield Signal("style", "tone", tone, here)
    cut, added = _opening(old, new), _opening(new, old)
    if cut:
        rival: Rival | None = "already_known" if _KNOWN.search(" ".join(old.words[:cut])) else None
        yield Signal("style", "opening", "direct", here, rival=rival)
    elif added:
        yield Signal("style", "opening", "background", here)
    # A change of length that another change explains is no evidence of its own.
    was, now = len(old.words) - cut, len(new.words) - (0 if cut else added)
    moved = (cut or added) and abs(len(old.words) - len(new.words)) < (cut or added) / 2
    if not moved and _resized(old, new, was, now, edited, 0.4 if tone or reshaped else 0.72):
        yield Signal("style", "length", "shorter" if now < was else "longer", here)


def _tone(old: _Draft, new: _Draft) -> str | None:
    before, after = set(old.words), set(new.words)
    # An apostrophe that was only put right is no new contraction.
    gained = sum(word.replace("'", "") not in before for word in new.casual - old.casual)
    lost = sum(word.replace("'", "") not in after for word in old.casual - new.casual)
    shift = gained - lost - (new.formal - old.formal)
    # Markers that merely came or went with a passage say nothing; some must have been exchanged.
    uneven = min(len(old.words), len(new.words)) < 0.75 * max(len(old.words), len(new.words))
    if abs(shift) < 2 or (uneven and min(len(before - after), len(after - before)) < 2):
        return None
    return "casual" if shift > 0 else "formal"


def _opening(long: _Draft, short: _Draft) -> int:
    """How many words stand in `long` before the point at which `short` starts, if they are an opening."""
    start = short.words[:3]
    if len(start) < 2 or long.words[:3] == start:
        return 0
    joined = f" {' '.join(long.words[:300])} "
    found = joined.find(f" {' '.join(start)} ")
    if found < 0:
        found = joined.find(f" {' '.join(short.words[1:4])} ") if len(short.words) > 3 else -1
    lead = joined[: max(found, 0)]
    count = lead.count(" ")
    if count < 2:
        return 0
    if _PREAMBLE.search(lead) or _KNOWN.search(lead):
        return count
    # With no sign of a preamble, a short lead with a name or number may just be a wrong fact.
    if count < 5 or (count < 12 and _NAME_OR_NUMBER.search(long.text, 0, len(lead))):
        return 0
    if _DECISION.search(" ".join(short.words[:6])) and not _DECISION.search(lead):
        return count
    end = _SENTENCE_END.search(long.text, len(lead) - 8)
    whole_sentences = end is not None and end.start() < len(lead) * 1.15 + 30
    gone = " ".join(long.words[:4]) not in " ".join(short.words)
    return count if whole_sentences and gone else 0


def _resized(old: _Draft, new: _Draft, was: int, now: int, edited: bool, ratio: float) -> bool:
    less, more = sorted((was, now))
    if less > ratio * more or more - less < (8 if edited else 5):
        return False
    if not edited:
        return True
    long, short = (old, new) if now < was else (new, old)
    facts, kept = set(_NAME_OR_NUMBER.findall(long.text)), set(_NAME_OR_NUMBER.findall(short.text))
    lost = {fact for fact in facts - kept if fact not in short.text}
    if lost and any(fact not in long.text for fact in kept):
        return False  # one fact took another's place
    if _SENTENCE_END.search(long.text):
        # Names or numbers that come or go may be a correction, unless far more goes with them.
        return not lost or (more - less >= 15 and less <= 0.55 * more)
    # Within one sentence, only a deep cut that spares every name and number is about length.
    return not lost and less <= 0.5 * more and more - less >= 10
