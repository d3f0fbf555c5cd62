"""What follows from the evidence: a preference is inferred, and its trial retains, widens or reverses it."""

from datetime import datetime
from typing import NamedTuple

from terret.events import Event
from terret_preferences.domain.belief import chance
from terret_preferences.domain.events import PreferenceInferred, PreferenceMoved
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import MAX_IN_FORCE, Habit, Preference, Profile, bears_on
from terret_preferences.domain.trials import judge_trial


class Occasion(NamedTuple):
    """When and where the evidence changed."""

    agent: str
    at: datetime
    scope: Scope
    has_wants: bool = False
    """Whether the user asked for a value of some known aspect."""


def consequences(profile: Profile, occasion: Occasion, miner: MinerSettings, new_id: str) -> list[Event]:
    """All that follows from evidence that the profile already holds.

    The first preference that is inferred gets `new_id`, and any others get it with a number.
    """
    events: list[Event] = []
    inferred = 0
    while True:
        next_id = f"{new_id}-{inferred + 1}" if inferred else new_id
        event = _next_consequence(profile, occasion, miner, next_id)
        if event is None:
            return events
        if isinstance(event, PreferenceInferred):
            inferred += 1
        events.append(event)
        profile = evolve(profile, event)


def has_rival(habit: Habit | None, value: str | None) -> bool:
    """Whether all the evidence for a value could have another cause."""
    support = habit.support(value) if habit else []
    return bool(support) and all(observation.rival for observation in support)


def _next_consequence(profile: Profile, occasion: Occasion, miner: MinerSettings, id: str) -> Event | None:
    governing = profile.governing(occasion.scope)
    for habit in profile.habits:
        if not bears_on(habit, occasion.scope, governing):
            continue
        held = profile.inferred_from(habit)
        if held is None:
            event = _infer(profile, occasion, habit, miner, id)
        else:
            event = _conclude(profile, occasion, held, miner) or _widen(profile, occasion, held, miner, id)
        if event:
            return event
    for held in profile.inferred_words(occasion.scope):
        if event := _conclude(profile, occasion, held, miner):
            return event
    return None


def _infer(profile: Profile, occasion: Occasion, habit: Habit, miner: MinerSettings, id: str) -> Event | None:
    """Put the value that the user last asked for on trial, if the evidence suffices."""
    if not occasion.has_wants or not habit.observations:
        return None
    value = habit.observations[-1].value
    if not _is_supported(profile, habit, value, miner):
        return None
    served = profile.governing(habit.scope).get(habit.aspect)
    if served and (served.stated or served.value == value):
        return None
    if not _may_try(profile, habit.aspect, value, habit.scope):
        return None
    return PreferenceInferred(
        agent=occasion.agent,
        at=occasion.at,
        preference=id,
        aspect=habit.aspect,
        value=value,
        scope=habit.scope,
        why="repeated",
    )


def _is_supported(profile: Profile, habit: Habit, value: str, miner: MinerSettings) -> bool:
    if chance(habit.belief, value) < max(miner.min_confidence, miner.drop_confidence):
        return False
    support = habit.support(value)
    needed = miner.min_evidence - 1 if profile.inferences_of(habit.aspect, value) else miner.min_evidence
    if len(support) < needed:
        return False
    settings = {observation.scope.setting for observation in support}
    if habit.scope.setting is not None or None in settings:
        return True
    # Evidence from one setting, or evidence that a setting may explain, says nothing of the others.
    return len(settings) > 1 and not has_rival(habit, value)


def _may_try(profile: Profile, aspect: str, value: str | None, scope: Scope) -> bool:
    """Whether there is room, and the value has not lowered outcomes here. The user can still state it."""
    if len(profile.in_force) >= MAX_IN_FORCE:
        return False
    return not any(
        earlier.aspect == aspect
        and earlier.value == value
        and earlier.why == "outcomes_fell"
        and (earlier.scope.covers(scope) or scope.covers(earlier.scope))
        for earlier in profile.preferences
    )


def _conclude(profile: Profile, occasion: Occasion, held: Preference, miner: MinerSettings) -> Event | None:
    result = judge_trial(profile, held, miner)
    if result is None:
        return None
    return PreferenceMoved(
        agent=occasion.agent, at=occasion.at, preference=held.id, state=result.state, why=result.why
    )


def _widen(
    profile: Profile, occasion: Occasion, held: Preference, miner: MinerSettings, id: str
) -> Event | None:
    """Try a value in every kind of task, as it is retained in one and has been inferred in enough."""
    if held.state != "retained" or held.changed_at != occasion.at:
        return None
    on_aspect = [preference for preference in profile.in_force if preference.aspect == held.aspect]
    if any(preference.value != held.value for preference in on_aspect):
        return None
    grounds = [preference for preference in on_aspect if _can_ground_widening(profile, preference)]
    if len({ground.scope.task for ground in grounds}) < miner.widen_after:
        return None
    settings = {ground.scope.setting for ground in grounds}
    scope = Scope(setting=settings.pop() if len(settings) == 1 else None)
    was_tried = any(
        other.aspect == held.aspect and other.scope.covers(scope) for other in profile.preferences
    )
    if was_tried or not _may_try(profile, held.aspect, held.value, scope):
        return None
    return PreferenceInferred(
        agent=occasion.agent,
        at=occasion.at,
        preference=id,
        aspect=held.aspect,
        value=str(held.value),
        scope=scope,
        why="widened",
        grounds=tuple(ground.id for ground in grounds),
    )


def _can_ground_widening(profile: Profile, preference: Preference) -> bool:
    if preference.stated or not preference.scope.task:
        return False
    return not has_rival(profile.habit(preference.aspect, preference.scope), preference.value)
