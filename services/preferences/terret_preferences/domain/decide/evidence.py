"""Which feedback counts as evidence, and which tasks count for a trial."""

from functools import reduce

from terret.events import Event
from terret_preferences.domain.commands import RecordServedTask, WeighFeedback
from terret_preferences.domain.decide.inference import Occasion, consequences
from terret_preferences.domain.decide.statements import is_outdated
from terret_preferences.domain.events import FeedbackRead, PreferenceNarrowed, TaskServed
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import Preference, Profile, bears_on

REACTIONS = frozenset({"style", "fact", "request", "praise", "frustration", "choice", "rating", "outcome"})
"""All other feedback is no evidence, for or against."""
LOW_RATING = 0.5
"""A rating below this is a complaint."""


def weigh_feedback(profile: Profile, command: WeighFeedback) -> list[Event]:
    """Record feedback that is evidence of something, and then all that follows from it."""
    read = _as_evidence(profile, command)
    if read is None:
        return []
    events = [*_narrowings(profile, read), read]
    weighed = reduce(evolve, events, profile)
    occasion = Occasion(read.agent, read.at, read.scope, bool(read.wants))
    return events + consequences(weighed, occasion, command.miner, command.new_id)


def record_served_task(profile: Profile, command: RecordServedTask) -> list[Event]:
    """Add a piece of work to each trial that still runs and does not have it yet.

    That can end a trial, since it shows that the user let the earlier work stand.
    """
    applied = {
        preference.id: command.applied[preference.id]
        for preference in profile.preferences
        if preference.id in command.applied
        and preference.state == "trial"
        and not preference.trial_task(command.piece)
    }
    if not applied:
        return []
    served = TaskServed(**command.stamp, piece=command.piece, scope=command.scope, applied=applied)
    occasion = Occasion(command.agent, command.at, command.scope)
    return [served, *consequences(evolve(profile, served), occasion, command.miner, command.new_id)]


def _as_evidence(profile: Profile, command: WeighFeedback) -> FeedbackRead | None:
    scope = _scope_of_work(profile, command)
    wants = [want for want in command.wants if not is_outdated(profile, want.aspect, scope, command.at)]
    if command.wants and not wants:
        return None
    if not wants and not _is_reaction_to_inference(profile, command.kind, scope):
        return None
    is_low_rating = command.kind == "rating" and command.score is not None and command.score < LOW_RATING
    return FeedbackRead(
        **command.stamp,
        feedback=command.feedback,
        kind=command.kind,
        scope=scope,
        piece=command.piece,
        wants=tuple(wants),
        complaint=is_low_rating or command.kind in command.miner.complaints,
        score=command.score if command.kind == "outcome" else None,
    )


def _scope_of_work(profile: Profile, command: WeighFeedback) -> Scope:
    """The feedback's scope. If that names no task, the agent may have named one when it asked for context."""
    if command.scope.task is None:
        for preference in profile.preferences:
            if task := preference.trial_task(command.piece):
                return task.scope
    return command.scope


def _is_reaction_to_inference(profile: Profile, kind: str, scope: Scope) -> bool:
    if kind not in REACTIONS:
        return False
    if profile.inferred_words(scope):
        return True
    governing = profile.governing(scope)
    return any(bears_on(habit, scope, governing) for habit in profile.habits)


def _narrowings(profile: Profile, read: FeedbackRead) -> list[Event]:
    governing = profile.governing(read.scope)
    events: list[Event] = []
    for want in read.wants:
        served = governing.get(want.aspect)
        if served is None or served.stated or served.value == want.value:
            continue
        if exception := _exception(profile, served, read.scope):
            events.append(
                PreferenceNarrowed(agent=read.agent, at=read.at, preference=served.id, exception=exception)
            )
    return events


def _exception(profile: Profile, contradicted: Preference, scope: Scope) -> Scope | None:
    """The scope to leave out of an inference that is contradicted where it never had support.

    Such an inference was too wide, and need not be wrong.
    """
    if contradicted.scope == scope:
        return None
    exception = Scope(scope.task) if scope.task and not contradicted.scope.task else scope
    habit = profile.habit(contradicted.aspect, contradicted.scope)
    support = habit.support(contradicted.value) if habit else []
    if any(exception.covers(observation.scope) for observation in support):
        return None
    return exception
