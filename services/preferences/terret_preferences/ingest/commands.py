"""Turns what a user said or did into commands for their profile. No I/O."""

from terret import feedback as wire
from terret.api.preferences import Statement
from terret.errors import Invalid
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.domain.commands import (
    AnswerQuestion,
    ProfileCommand,
    StatePreference,
    WeighFeedback,
    WithdrawPreference,
)
from terret_preferences.domain.events import Want
from terret_preferences.domain.scope import EVERYWHERE, Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import Preference
from terret_preferences.ingest.interpret import InterpretedFeedback
from terret_preferences.interpretation import Signal, check_words, key, read_statement


def commands_for(
    item: InterpretedFeedback, miner: MinerSettings, previous: int | None = None
) -> list[ProfileCommand]:
    """The commands for one piece of feedback: first its evidence, then withdrawals, then statements.

    `previous` is the feedback that a withdrawal takes back if it names nothing.
    """
    data = item.data
    if isinstance(data, wire.Answer):
        return [AnswerQuestion(data.agent, item.id, data.question, data.chosen, at=item.at)]
    # A rule comes before its exceptions, so that they are the newer.
    signals = sorted(item.reading.signals, key=lambda signal: signal.scope.specificity)
    withdrawals = [_withdrawal(item, signal, previous) for signal in signals if signal.kind == "withdrawal"]
    statements = [_statement(item, signal) for signal in signals if signal.kind == "standing"]
    return [_weighing(item, miner), *withdrawals, *statements]


def resolve_statement(statement: Statement, old: Preference | None, old_words: str | None) -> Signal:
    """What a statement from the API says. A correction takes what it leaves out from the old preference."""
    aspect = statement.aspect
    value = statement.value
    words = None
    scope = old.scope if old else EVERYWHERE
    if statement.text is not None and value is None:
        said = _read_text(statement.text, statement)
        aspect = said.aspect
        value = said.value
        words = said.words
        scope = old.scope if old else said.scope
    elif old and aspect in (None, old.aspect):
        aspect = old.aspect
        value = value or old.value
        words = old_words
    is_in_own_words = aspect == OTHER and words and value is None
    if not is_in_own_words:
        _check_value(aspect, value)
    if "task" in statement.model_fields_set:
        scope = scope._replace(task=key(statement.task))
    if "setting" in statement.model_fields_set:
        scope = scope._replace(setting=key(statement.setting))
    return Signal("standing", aspect, value, scope, words)


def _weighing(item: InterpretedFeedback, miner: MinerSettings) -> WeighFeedback:
    data = item.data
    wants = [
        Want(signal.aspect, signal.value, signal.rival is not None)
        for signal in item.reading.signals
        if signal.kind == "style" and signal.aspect and signal.value
    ]
    return WeighFeedback(
        agent=data.agent,
        at=item.at,
        feedback=item.id,
        kind="choice" if isinstance(data, wire.Choice) else item.label,
        scope=Scope(key(data.task), key(data.setting)),
        piece=item.piece,
        wants=tuple(wants),
        score=data.score if isinstance(data, wire.Outcome | wire.Rating) else None,
        miner=miner,
    )


def _withdrawal(
    item: InterpretedFeedback, signal: Signal, previous_feedback: int | None
) -> WithdrawPreference:
    return WithdrawPreference(
        agent=item.data.agent,
        at=item.at,
        aspect=signal.aspect,
        value=signal.value,
        scope=signal.scope,
        words=signal.words,
        previous_feedback=previous_feedback,
    )


def _statement(item: InterpretedFeedback, signal: Signal) -> StatePreference:
    return StatePreference(
        agent=item.data.agent,
        at=item.at,
        feedback=item.id,
        aspect=str(signal.aspect),
        value=signal.value,
        scope=signal.scope,
        words=signal.words,
    )


def _read_text(text: str, statement: Statement) -> Signal:
    """The known aspect that a statement's text says, or else the text as the user's own words."""
    words = check_words(text)
    known = None if statement.aspect == OTHER else read_statement(words, key(statement.task))
    return known or Signal("standing", OTHER, None, words=words)


def _check_value(aspect: str | None, value: str | None) -> None:
    if aspect not in ASPECTS:
        raise Invalid(
            f"aspect: must be one of {', '.join(ASPECTS)}. For any other, give `text` and no `value`."
        )
    if value not in ASPECTS[aspect].values:
        raise Invalid(f"value: for {aspect} it must be one of {', '.join(ASPECTS[aspect].values)}.")
