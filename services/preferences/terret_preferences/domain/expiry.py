"""Preferences that were stated for a limited time."""

from datetime import datetime
from functools import reduce

from terret.events import Event
from terret_preferences.domain.events import PreferenceMoved
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.state import Profile


def expirations(profile: Profile, agent: str, at: datetime) -> list[Event]:
    """The events that end the preferences whose time is up. They are stored with the user's next command."""
    return [
        PreferenceMoved(
            agent=agent,
            at=max(preference.expires_at, preference.changed_at),
            preference=preference.id,
            state="expired",
            why="expired",
        )
        for preference in profile.preferences
        if preference.expires_at and preference.expires_at <= at and not preference.has_ended
    ]


def as_of(profile: Profile, agent: str, at: datetime) -> Profile:
    """A stored profile as it stands at a time, so that a reader need not wait for those events."""
    return reduce(evolve, expirations(profile, agent, at), profile)
