"""Wishes that may not be meant to last: they wait for the user's word, or recur and are tried."""

from functools import reduce

from terret.events import Event
from terret_preferences.domain.commands import SuggestPreference
from terret_preferences.domain.decide.inference import Occasion, consequences
from terret_preferences.domain.decide.statements import end, is_late, is_related, is_repeated
from terret_preferences.domain.events import PreferenceMoved, PreferenceRepeated, PreferenceSuggested
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.state import MAX_IN_FORCE, Preference, Profile, Sighting


def suggest(profile: Profile, command: SuggestPreference) -> list[Event]:
    """Record a wish as a new suggestion or as a repeat, and then what follows from that."""
    if is_late(profile, command):
        return []
    sighting = Sighting(command.at, command.piece, command.task)
    events = end(command, _doubted(profile, command), "reversed", "contradicted", command.feedback)
    same = _voiced_before(profile, command)
    if same is None:
        suggested = PreferenceSuggested(
            **command.stamp,
            preference=command.new_id,
            aspect=command.aspect,
            value=command.value,
            scope=command.scope,
            feedback=command.feedback,
            sighting=sighting,
            need=command.need,
            expires_at=command.expires_at,
        )
        return [*events, suggested]
    scope = same.scope.joined(command.scope)
    events.append(
        PreferenceRepeated(
            **command.stamp, preference=same.id, scope=scope, feedback=command.feedback, sighting=sighting
        )
    )
    after = reduce(evolve, events, profile)
    if _is_ready_for_trial(after, after.require(same.id), command):
        return [*events, PreferenceMoved(**command.stamp, preference=same.id, state="trial", why="repeated")]
    occasion = Occasion(command.agent, command.at, scope)
    return events + consequences(after, occasion, command.miner, command.new_id)


def _doubted(profile: Profile, command: SuggestPreference) -> list[Preference]:
    """What this wish overturns: words that the user never confirmed, and that have passed no trial."""
    return [
        preference
        for preference in profile.preferences
        if preference.id in command.contradicts
        and preference.value is None
        and preference.state in ("suggested", "trial")
        and preference.scope.covers(command.scope)
    ]


def _voiced_before(profile: Profile, command: SuggestPreference) -> Preference | None:
    """The preference that a wish repeats. Only a suggestion, or words that recurred, can grow to cover it."""
    for preference in reversed(profile.current):
        can_grow = preference.state == "suggested" or (preference.value is None and not preference.stated)
        if is_repeated(preference, command) and (can_grow or preference.scope.covers(command.scope)):
            return preference
    return None


def _is_ready_for_trial(profile: Profile, suggestion: Preference, command: SuggestPreference) -> bool:
    """Whether words have recurred enough. A known aspect is inferred from its habit instead."""
    if suggestion.state != "suggested" or suggestion.value or len(profile.in_force) >= MAX_IN_FORCE:
        return False
    if len(suggestion.sightings) < max(command.miner.min_evidence, 2):
        return False
    related = [other for other in profile.preferences if is_related(other, command)]
    has_done_harm = any(other.why == "outcomes_fell" and is_repeated(other, command) for other in related)
    is_settled = any(
        other.state in ("active", "retained") and not is_repeated(other, command) for other in related
    )
    return not has_done_harm and not is_settled
