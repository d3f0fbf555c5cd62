"""What the user decides for themselves: stating, correcting, withdrawing and removing."""

from datetime import datetime

from terret.api.preferences import Status, Why
from terret.errors import Refused
from terret.events import Event
from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.commands import (
    ProfileCommand,
    RemovePreference,
    StatePreference,
    WithdrawPreference,
)
from terret_preferences.domain.events import PreferenceMoved, PreferenceStated
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import MAX_IN_FORCE, Preference, Profile


def state(profile: Profile, command: StatePreference, why: Why) -> list[Event]:
    """Put a statement in force, in place of the older ones on its subject within its scope."""
    rivals = [
        preference
        for preference in profile.in_force
        if _is_on_subject(preference, command) and command.scope.covers(preference.scope)
    ]
    newer = [rival for rival in rivals if rival.stated and rival.changed_at > command.at]
    if command.corrects:
        same: Preference | None = profile.require_in_force(command.corrects)
    elif is_outdated(profile, command.aspect, command.scope, command.at) or any(
        rival.scope == command.scope for rival in newer
    ):
        return []
    else:
        same = _restated(rivals, command)
    replaced = [rival for rival in rivals if rival is not same and rival not in newer]
    if same is None and len(profile.in_force) - len(replaced) >= MAX_IN_FORCE:
        raise Refused(f"A user can have {MAX_IN_FORCE} preferences. Remove one first.")
    stated = PreferenceStated(
        **command.stamp,
        preference=same.id if same else command.new_id,
        aspect=command.aspect,
        value=command.value,
        scope=command.scope,
        feedback=command.feedback,
        why=why,
    )
    return [*end(command, replaced, "superseded", "replaced"), stated]


def withdraw(profile: Profile, command: WithdrawPreference) -> list[Event]:
    """End what the user takes back."""
    return end(command, _taken_back(profile, command), "withdrawn", "taken_back")


def remove(profile: Profile, command: RemovePreference) -> list[Event]:
    """End one preference, which must be in force."""
    return end(command, [profile.require_in_force(command.preference)], "removed", "removed")


def end(command: ProfileCommand, preferences: list[Preference], status: Status, why: Why) -> list[Event]:
    """The events that end these preferences."""
    return [
        PreferenceMoved(**command.stamp, preference=preference.id, state=status, why=why)
        for preference in preferences
    ]


def is_outdated(profile: Profile, aspect: str, scope: Scope, at: datetime) -> bool:
    """Whether the user has decided on this aspect since. Feedback that arrives late cannot undo that."""
    decided = ("withdrawn", "removed") if aspect == OTHER else ("withdrawn", "removed", "active")
    return any(
        preference.aspect == aspect
        and preference.state in decided
        and preference.changed_at > at
        and preference.scope.covers(scope)
        for preference in profile.preferences
    )


def _is_on_subject(preference: Preference, command: StatePreference | WithdrawPreference) -> bool:
    if preference.aspect != command.aspect:
        return False
    return preference.aspect != OTHER or preference.id in command.same_subject


def _restated(rivals: list[Preference], command: StatePreference) -> Preference | None:
    for rival in rivals:
        if rival.value == command.value and rival.scope == command.scope:
            return rival
    return None


def _taken_back(profile: Profile, command: WithdrawPreference) -> list[Preference]:
    """What a withdrawal means. If nothing was said for just its scope, it is what holds there."""
    earlier = [held for held in profile.in_force if not held.stated or held.changed_at <= command.at]
    if command.aspect is None:
        return [held for held in earlier if held.stated and held.evidence[-1] == command.previous_feedback]
    alike = [
        held for held in earlier if _is_on_subject(held, command) and command.value in (None, held.value)
    ]
    within = [held for held in alike if command.scope.covers(held.scope)]
    return within or [held for held in alike if held.holds_in(command.scope)]
