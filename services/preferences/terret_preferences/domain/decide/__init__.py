"""The events that each command causes in a profile."""

from functools import reduce

from terret.events import Event
from terret_preferences.domain import commands
from terret_preferences.domain.decide import evidence, questions, statements, suggestions
from terret_preferences.domain.events import WishRefused
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.expiry import expirations
from terret_preferences.domain.state import Profile


def decide(profile: Profile, command: commands.ProfileCommand) -> list[Event]:
    """The events that a command causes, after those that end what has expired."""
    expired = expirations(profile, command.agent, command.at)
    return expired + _decide(reduce(evolve, expired, profile), command)


def _decide(profile: Profile, command: commands.ProfileCommand) -> list[Event]:  # noqa: C901
    match command:
        case commands.WeighFeedback():
            return evidence.weigh_feedback(profile, command)
        case commands.RecordServedTask():
            return evidence.record_served_task(profile, command)
        case commands.StatePreference():
            return statements.state(profile, command)
        case commands.SuggestPreference():
            return suggestions.suggest(profile, command)
        case commands.WithdrawPreference():
            return statements.withdraw(profile, command)
        case commands.RemovePreference():
            return statements.remove(profile, command)
        case commands.RecogniseNeed():
            return statements.recognise_need(profile, command)
        case commands.RefuseWish():
            return [WishRefused(**command.stamp, cause=command.cause, feedback=command.feedback)]
        case commands.AskQuestion():
            return questions.ask(profile, command)
        case commands.AnswerQuestion():
            return questions.answer(profile, command)
    raise TypeError(f"A profile has no rule for {type(command).__name__}.")
