"""What a piece of feedback says, whoever read it. Tuples, since thousands are made each second."""

from datetime import datetime
from typing import Literal, NamedTuple

from terret_preferences.domain.scope import EVERYWHERE, Scope

SignalKind = Literal["standing", "withdrawal", "one_off", "style"]
Kind = Literal[SignalKind, "fact", "request", "praise", "frustration", "nothing"]
Rival = Literal["already_known"]
Need = Literal["safety", "limit"]
"""A need of health or safety, or a limit on what the agent may do."""
Refusal = Literal["dishonest", "secret", "too_long"]
"""Why a wish was left out."""

MAX_SIGNALS = 16


class Tag(NamedTuple):
    """A known aspect that a wish touches, though its words say more."""

    aspect: str
    value: str


class Signal(NamedTuple):
    """One thing that the user wants, or no longer wants.

    A `standing` signal is a stated preference, a `style` signal is one piece of evidence for an inferred
    one, and a `one_off` is evidence of nothing. A `withdrawal` may leave out the value (any value of the
    aspect), the aspect (the latest statement) or the scope (wherever it was stated).
    """

    kind: SignalKind
    aspect: str | None
    value: str | None
    scope: Scope = EVERYWHERE
    words: str | None = None
    """The user's own words, only for `other`. Personal data: never put them in an event."""
    rival: Rival | None = None
    """Another explanation of the same evidence: the opening that was cut only repeated what was known."""
    sure: bool = True
    """A plain, lasting wish in the user's own voice. Any other `standing` signal is only a suggestion."""
    tag: Tag | None = None
    """Only for `other`. It is evidence for inference, and is never served in place of the words."""
    need: Need | None = None
    expires: datetime | None = None
    replaces: frozenset[str] = frozenset()
    """The ids of the preferences that it replaces or withdraws, from a reader that saw them."""
    repeats: str | None = None
    """The id of the preference that it says again, from a reader that saw it."""


class Reading(NamedTuple):
    kind: Kind
    """The weightiest thing in the feedback, in the order of `Kind`."""
    signals: tuple[Signal, ...] = ()
    refused: tuple[Refusal, ...] = ()
    """The reason for each wish that was left out."""


NOTHING = Reading("nothing")

_WEIGHT: dict[Kind, int] = {"standing": 0, "withdrawal": 1, "one_off": 2, "style": 3}


def settled(signals: list[Signal], otherwise: Kind, refused: tuple[Refusal, ...] = ()) -> Reading:
    """One signal for each aspect and scope, with withdrawals first so that they spare what replaces them."""
    if not signals:
        return Reading("nothing" if refused else otherwise, (), refused)
    stated = {signal.aspect for signal in signals if signal.kind == "standing"}
    kept: dict[object, Signal] = {}
    for signal in signals:
        if signal.kind != "style" or signal.aspect not in stated:
            kept.setdefault((signal.kind, signal.aspect, signal.scope, signal.words), signal)
    ordered = sorted(kept.values(), key=lambda signal: signal.kind != "withdrawal")[:MAX_SIGNALS]
    return Reading(min((signal.kind for signal in ordered), key=_WEIGHT.__getitem__), tuple(ordered), refused)
