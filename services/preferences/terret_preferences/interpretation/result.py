"""What a piece of feedback says, whoever read it. Tuples, since thousands are made each second."""

from typing import Literal, NamedTuple

from terret_preferences.domain.scope import EVERYWHERE, Scope

SignalKind = Literal["standing", "withdrawal", "one_off", "style"]
Kind = Literal[SignalKind, "fact", "request", "praise", "frustration", "nothing"]
Rival = Literal["already_known"]

MAX_SIGNALS = 16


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


class Reading(NamedTuple):
    kind: Kind
    """The weightiest thing in the feedback, in the order of `Kind`."""
    signals: tuple[Signal, ...] = ()
    refused: bool = False
    """Part of it asked for flattery, agreement with an error or a hidden failure, and was left out."""


NOTHING = Reading("nothing")

_WEIGHT: dict[Kind, int] = {"standing": 0, "withdrawal": 1, "one_off": 2, "style": 3}


def settled(signals: list[Signal], otherwise: Kind, refused: bool = False) -> Reading:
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
