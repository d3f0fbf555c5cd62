"""The events that each command causes in a profile."""

from terret.events import Event
from terret_preferences.domain.commands import (
    AnswerQuestion,
    AskQuestion,
    ProfileCommand,
    RecordServedTask,
    RemovePreference,
    StatePreference,
    WeighFeedback,
    WithdrawPreference,
)
from terret_preferences.domain.decide import evidence, questions, statements
from terret_preferences.domain.state import Profile


def decide(profile: Profile, command: ProfileCommand) -> list[Event]:
    """The events that a command causes. There are none if it changes nothing."""
    match command:
        case WeighFeedback():
            return evidence.weigh_feedback(profile, command)
        case RecordServedTask():
            return evidence.record_served_task(profile, command)
        case StatePreference():
            return statements.state(profile, command, "corrected" if command.corrects else "stated")
        case WithdrawPreference():
            return statements.withdraw(profile, command)
        case RemovePreference():
            return statements.remove(profile, command)
        case AskQuestion():
            return questions.ask(profile, command)
        case AnswerQuestion():
            return questions.answer(profile, command)
    raise TypeError(f"A profile has no rule for {type(command).__name__}.")
