"""Turns what a user said or did into commands for their profile. No I/O."""

from datetime import datetime

from terret import feedback as wire
from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.commands import (
    AnswerQuestion,
    ProfileCommand,
    RefuseWish,
    StatePreference,
    SuggestPreference,
    WeighFeedback,
    WithdrawPreference,
)
from terret_preferences.domain.events import Want
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.ingest.interpret import InterpretedFeedback
from terret_preferences.interpretation import Signal, normalize_name


def commands_for(
    item: InterpretedFeedback, miner: MinerSettings, previous: int | None = None
) -> list[ProfileCommand]:
    """The commands for one piece of feedback: refusals, withdrawals, suggestions, evidence, statements.

    `previous` is the feedback that a withdrawal takes back if it names nothing.
    """
    data = item.data
    if isinstance(data, wire.Answer):
        return [AnswerQuestion(data.agent, item.id, data.question, data.chosen, at=item.at)]
    signals = item.reading.signals
    refusals = [RefuseWish(data.agent, cause, item.id, at=item.at) for cause in item.reading.refused]
    withdrawals = [
        withdrawal(data.agent, item.at, item.id, signal, previous)
        for signal in signals
        if signal.kind == "withdrawal"
    ]
    suggestions = [
        suggestion(data.agent, item.at, item.id, signal, item.piece, normalize_name(data.task), miner)
        for signal in signals
        if _is_suggestion(signal)
    ]
    statements = [
        statement(data.agent, item.at, item.id, signal)
        for signal in signals
        if signal.kind == "standing" and signal.sure
    ]
    # A wish that recurs is a complaint, which its trial must know before the evidence is weighed.
    return [*refusals, *withdrawals, *suggestions, _weighing(item, miner), *statements]


def statement(agent: str, at: datetime, feedback: int, signal: Signal) -> StatePreference:
    """The command that puts a wish in force."""
    return StatePreference(
        agent=agent,
        at=at,
        feedback=feedback,
        aspect=str(signal.aspect),
        value=signal.value,
        scope=signal.scope,
        words=signal.words,
        repeats=_repeated(signal),
        contradicts=signal.replaces,
        need=signal.need,
        expires_at=signal.expires,
    )


def suggestion(
    agent: str,
    at: datetime,
    feedback: int,
    signal: Signal,
    piece: str | None,
    task: str | None,
    miner: MinerSettings,
) -> SuggestPreference:
    """The command that suggests a wish, which was voiced in this piece of work and kind of task."""
    return SuggestPreference(
        agent=agent,
        at=at,
        feedback=feedback,
        aspect=str(signal.aspect),
        value=signal.value,
        scope=signal.scope,
        words=signal.words,
        repeats=_repeated(signal),
        contradicts=signal.replaces,
        need=signal.need,
        expires_at=signal.expires,
        piece=piece,
        task=task,
        miner=miner,
    )


def withdrawal(
    agent: str, at: datetime, feedback: int, signal: Signal, previous_feedback: int | None = None
) -> WithdrawPreference:
    """The command that ends what a signal takes back."""
    return WithdrawPreference(
        agent=agent,
        at=at,
        aspect=signal.aspect,
        value=signal.value,
        scope=signal.scope,
        words=signal.words,
        named=signal.replaces,
        feedback=feedback,
        previous_feedback=previous_feedback,
    )


def _repeated(signal: Signal) -> frozenset[str]:
    return frozenset([signal.repeats] if signal.repeats else [])


def _is_suggestion(signal: Signal) -> bool:
    """Whether it may be a lasting wish, or is a correction that no known aspect can hold."""
    if signal.kind == "style":
        return signal.aspect == OTHER and bool(signal.words)
    return signal.kind == "standing" and not signal.sure


def _want(signal: Signal) -> Want | None:
    """The value of a known aspect that a correction, or a wish that may not last, is evidence for."""
    if signal.kind != "style" and not _is_suggestion(signal):
        return None
    if signal.aspect and signal.value:
        return Want(signal.aspect, signal.value, signal.rival is not None)
    if signal.tag and signal.kind == "style":
        return Want(signal.tag.aspect, signal.tag.value, signal.rival is not None)
    return None


def _weighing(item: InterpretedFeedback, miner: MinerSettings) -> WeighFeedback:
    data = item.data
    wants = [want for want in map(_want, item.reading.signals) if want]
    return WeighFeedback(
        agent=data.agent,
        at=item.at,
        feedback=item.id,
        kind="choice" if isinstance(data, wire.Choice) else item.label,
        scope=Scope(normalize_name(data.task), normalize_name(data.setting)),
        piece=item.piece,
        wants=tuple(wants),
        score=data.score if isinstance(data, wire.Outcome | wire.Rating) else None,
        miner=miner,
    )
