"""The test of an inferred preference: tasks with its instruction are compared with tasks without."""

from math import sqrt
from typing import NamedTuple

from terret.api.preferences import Status, Why
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import Preference, Profile, Tally

HELPS_Z = 1.0
HELPS_QUIETLY_Z = 2.0
"""Silence says less than a reaction does, so a lead that rests on it must be clearer."""
HARMS_Z = 2.2
"""Harm needs the clearer lead, since outcomes are looked at for as long as the preference lasts."""
GIVE_UP_FACTOR = 5
"""A trial that has shown no help after this many times the least number of tasks is over."""


class TrialResult(NamedTuple):
    """The state that a preference should move to, and why."""

    state: Status
    why: Why


def judge_trial(profile: Profile, preference: Preference, miner: MinerSettings) -> TrialResult | None:
    """What the evidence so far means for an inference in force. None if it should stay as it is."""
    if _lowers_outcomes(preference, miner):
        return TrialResult("reversed", "outcomes_fell")
    confidence = profile.confidence(preference)
    if confidence < miner.drop_confidence:
        return TrialResult("reversed", "contradicted")
    is_confident = confidence >= miner.min_confidence
    if preference.state == "retained":
        return None if is_confident else TrialResult("trial", "doubted")
    if is_confident and _helps_quietly(profile, preference, miner.trial_tasks):
        return TrialResult("retained", "helped")
    return _compare_complaints(profile, preference, miner.trial_tasks, is_confident)


def complaints(preference: Preference, *, applied: bool) -> Tally:
    """The complaints in one arm of a trial, among the tasks that the user reacted to."""
    tally = Tally()
    for task in preference.trial_tasks:
        if task.applied == applied and task.complained is not None:
            tally = tally.plus(task.complained)
    return tally


def _lowers_outcomes(preference: Preference, miner: MinerSettings) -> bool:
    if min(preference.outcomes_with.tasks, preference.outcomes_without.tasks) < miner.trial_tasks:
        return False
    return _z_score(preference.outcomes_without, preference.outcomes_with) >= HARMS_Z


def _helps_quietly(profile: Profile, preference: Preference, least_tasks: int) -> bool:
    """Whether the user complains without the instruction, and lets work with it stand.

    Silence counts as no complaint, in both arms alike. So a user who is silent throughout confirms nothing.
    """
    applied = _complaints_per_task(preference, applied=True)
    held_back = _complaints_per_task(preference, applied=False)
    least_applied = least_tasks
    if not profile.needs_holdout(preference):
        held_back = _with_corrections(held_back, preference)
        least_applied = GIVE_UP_FACTOR * least_tasks
    if applied.tasks < least_applied or held_back.total < least_tasks:
        return False
    return _z_score(held_back, applied) >= HELPS_QUIETLY_Z


def _complaints_per_task(preference: Preference, *, applied: bool) -> Tally:
    """The complaints in one arm, among all its tasks but the latest, which may yet draw a reaction."""
    tally = Tally()
    for task in preference.trial_tasks:
        is_open = task.complained is None and task is preference.trial_tasks[-1]
        if task.applied == applied and not is_open:
            tally = tally.plus(bool(task.complained))
    return tally


def _with_corrections(held_back: Tally, preference: Preference) -> Tally:
    """Where nothing is held back, the corrections behind an inference stand for the arm without it."""
    corrections = len(preference.evidence)
    return Tally(held_back.tasks + corrections, held_back.total + corrections)


def _compare_complaints(
    profile: Profile, preference: Preference, least_tasks: int, is_confident: bool
) -> TrialResult | None:
    applied = complaints(preference, applied=True)
    held_back = complaints(preference, applied=False)
    if applied.tasks < least_tasks:
        return None
    if profile.needs_holdout(preference):
        least_held_back = least_tasks if preference.why == "repeated" else 1
        if held_back.tasks < least_held_back:
            return None
        tried = min(applied.tasks, held_back.tasks)
    else:
        held_back = _with_corrections(held_back, preference)
        tried = applied.tasks
    helps = held_back.mean > applied.mean and _z_score(held_back, applied) >= HELPS_Z
    if helps and is_confident:
        return TrialResult("retained", "helped")
    if tried >= GIVE_UP_FACTOR * least_tasks:
        return TrialResult("reversed", "no_help")
    return None


def _z_score(higher: Tally, lower: Tally) -> float:
    """How far one mean lies above the other, in standard deviations of their Beta posteriors."""
    difference = _posterior_mean(higher) - _posterior_mean(lower)
    return difference / sqrt(_posterior_variance(higher) + _posterior_variance(lower))


def _posterior_mean(tally: Tally) -> float:
    return (tally.total + 1) / (tally.tasks + 2)


def _posterior_variance(tally: Tally) -> float:
    mean = _posterior_mean(tally)
    return mean * (1 - mean) / (tally.tasks + 3)
