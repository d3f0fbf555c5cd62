"""Which preferences one task gets."""

from hashlib import blake2b
from typing import NamedTuple

from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import Preference, Profile

SILENT_TASKS = 15
"""After this many tasks with no reaction, holding an instruction back would teach nothing."""


class Serving(NamedTuple):
    """What a piece of work gets."""

    preferences: list[Preference]
    new_arms: dict[str, bool]
    """For each trial that has yet to record this piece of work, whether its preference is applied."""


def serve(profile: Profile, scope: Scope, piece: str | None, miner: MinerSettings) -> Serving:
    """Choose the preferences for a task. Only a named piece of work takes part in trials."""
    fitting = _by_priority(profile, scope)[: miner.max_instructions]
    if piece is None:
        return Serving(fitting, {})
    served = []
    new_arms = {}
    for preference in fitting:
        if preference.state != "trial":
            applied = True
        elif task := preference.trial_task(piece):
            applied = task.applied
        else:
            applied = _assign_arm(profile, preference, piece, miner)
            new_arms[preference.id] = applied
        if applied:
            served.append(preference)
    return Serving(served, new_arms)


def _by_priority(profile: Profile, scope: Scope) -> list[Preference]:
    """The preferences that hold in a scope: statements before inferences, and of each the newest first."""
    in_own_words = [held for held in profile.preferences if held.value is None and held.holds_in(scope)]
    holding = [*profile.governing(scope).values(), *in_own_words]
    holding.sort(key=lambda preference: (preference.stated, preference.changed_at))
    holding.reverse()
    return holding


def _assign_arm(profile: Profile, preference: Preference, piece: str, miner: MinerSettings) -> bool:
    """Whether the preference is applied: as good as random, and the same each time that a task asks."""
    recent = preference.trial_tasks[-SILENT_TASKS:]
    is_silent = len(recent) == SILENT_TASKS and all(task.complained is None for task in recent)
    if is_silent or not profile.needs_holdout(preference):
        return True
    digest = blake2b(f"{preference.id} {piece}".encode(), digest_size=4).digest()
    return int.from_bytes(digest) / 2**32 >= miner.holdout
