"""What the user decides for themselves: stating, correcting, confirming, withdrawing and removing."""

from datetime import datetime

from terret.api.preferences import Status, Why
from terret.errors import Refused
from terret.events import Event
from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.commands import (
    ProfileCommand,
    RecogniseNeed,
    RemovePreference,
    StatePreference,
    WishCommand,
    WithdrawPreference,
)
from terret_preferences.domain.events import NeedRecognised, PreferenceMoved, PreferenceStated
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import IN_FORCE, MAX_IN_FORCE, Preference, Profile

DECIDED = ("withdrawn", "removed", "active")
"""The states that only the user's own decision leads to."""


class TooManyPreferences(Refused):
    """The user has as many preferences in force as one may have."""


def state(profile: Profile, command: StatePreference) -> list[Event]:
    """Put a statement in force, in place of what it repeats or contradicts in the same scope."""
    related = [preference for preference in profile.current if is_related(preference, command)]
    if command.preference:
        same: Preference | None = profile.require(command.preference, ended=command.why == "confirmed")
    elif is_late(profile, command):
        return []
    else:
        same = _restated(related, command)
    others = [preference for preference in related if preference is not same]
    replaced = [other for other in others if _replaces(command, other)]
    freed = [old for old in (same, *replaced) if old and old.state in IN_FORCE]
    if len(profile.in_force) - len(freed) >= MAX_IN_FORCE:
        raise TooManyPreferences(f"A user can have {MAX_IN_FORCE} preferences. Remove one first.")
    was_pinned = same is not None and same.pinned
    known_need = same.need if same and same.id in command.repeats else None
    stated = PreferenceStated(
        **command.stamp,
        preference=same.id if same else command.new_id,
        aspect=command.aspect,
        value=command.value,
        scope=command.scope,
        feedback=command.feedback,
        why=command.why,
        pinned=was_pinned if command.pinned is None else command.pinned,
        need=command.need or known_need,
        expires_at=command.expires_at,
        overlaps=tuple(other.id for other in others if other not in replaced),
    )
    return [*end(command, replaced, "superseded", "replaced", command.feedback), stated]


def withdraw(profile: Profile, command: WithdrawPreference) -> list[Event]:
    """End what the user takes back."""
    return end(command, _taken_back(profile, command), "withdrawn", "taken_back", command.feedback)


def remove(profile: Profile, command: RemovePreference) -> list[Event]:
    """End one preference, which must be in force or suggested."""
    return end(command, [profile.require(command.preference)], "removed", "removed")


def recognise_need(profile: Profile, command: RecogniseNeed) -> list[Event]:
    """Mark a preference as a need, unless it is one already or has ended."""
    preference = profile.preference(command.preference)
    if preference is None or preference.has_ended or preference.need:
        return []
    return [NeedRecognised(**command.stamp, preference=preference.id, need=command.need)]


def end(
    command: ProfileCommand,
    preferences: list[Preference],
    status: Status,
    why: Why,
    feedback: int | None = None,
) -> list[Event]:
    """The events that end these preferences."""
    return [
        PreferenceMoved(**command.stamp, preference=preference.id, state=status, why=why, feedback=feedback)
        for preference in preferences
    ]


def is_repeated(preference: Preference, wish: WishCommand) -> bool:
    """Whether a wish says what a preference says."""
    if wish.value is None:
        return preference.value is None and preference.id in wish.repeats
    return (preference.aspect, preference.value) == (wish.aspect, wish.value)


def is_related(preference: Preference, wish: WishCommand) -> bool:
    """Whether a wish repeats or contradicts a preference."""
    is_on_aspect = wish.aspect != OTHER and preference.aspect == wish.aspect
    return is_on_aspect or is_repeated(preference, wish) or preference.id in wish.contradicts


def is_late(profile: Profile, wish: WishCommand) -> bool:
    """Whether the user has decided on this wish's subject since they voiced it."""
    return any(
        is_related(preference, wish)
        and _was_decided_since(preference, wish.scope, wish.at)
        and (preference.has_ended or preference.scope == wish.scope)  # it would have survived a wider one
        for preference in profile.preferences
    )


def is_outdated(profile: Profile, aspect: str, scope: Scope, at: datetime) -> bool:
    """Whether the user has decided on a known aspect since. Feedback that arrives late cannot undo that."""
    return any(
        preference.aspect == aspect and _was_decided_since(preference, scope, at)
        for preference in profile.preferences
    )


def _was_decided_since(preference: Preference, scope: Scope, at: datetime) -> bool:
    return preference.state in DECIDED and preference.changed_at > at and preference.scope.covers(scope)


def _restated(related: list[Preference], command: StatePreference) -> Preference | None:
    for preference in related:
        if is_repeated(preference, command) and preference.scope == command.scope:
            return preference
    return None


def _replaces(command: StatePreference, old: Preference) -> bool:
    """Whether a statement ends a related preference. What is narrower, wider or lasts longer stays."""
    if command.expires_at and (old.expires_at is None or old.expires_at > command.expires_at):
        return False
    if old.stated:
        return old.scope == command.scope
    return command.scope.covers(old.scope)


def _taken_back(profile: Profile, command: WithdrawPreference) -> list[Preference]:
    """What a withdrawal means. If nothing was said for just its scope, it is what holds there."""
    earlier = [held for held in profile.current if not held.stated or held.changed_at <= command.at]
    if command.aspect is None and not command.named:
        said = [held for held in earlier if held.stated or held.state == "suggested"]
        return [held for held in said if held.evidence[-1] == command.previous_feedback]
    alike = [held for held in earlier if _is_named(held, command)]
    within = [held for held in alike if command.scope.covers(held.scope)]
    return within or [held for held in alike if held.scope.covers(command.scope)]


def _is_named(preference: Preference, command: WithdrawPreference) -> bool:
    if preference.id in command.named:
        return True
    is_on_aspect = command.aspect != OTHER and preference.aspect == command.aspect
    return is_on_aspect and command.value in (None, preference.value)
