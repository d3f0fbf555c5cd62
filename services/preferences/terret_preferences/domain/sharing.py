"""Preferences that so many users hold that the proposer may offer them for the shared harness."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from terret.events import Event
from terret.events.preferences import PreferenceShared
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.state import Profile
from terret_runtime.eventlog.decider import Command

MIN_USERS = 20


class Holding(NamedTuple):
    """A preference as it is counted across an agent's users. An empty task stands for every task."""

    agent: str
    aspect: str
    task: str
    value: str


@dataclass(frozen=True)
class Shared:
    """What the proposer has heard of one agent's users."""

    told: Mapping[tuple[str, str | None], PreferenceShared] = field(default_factory=dict)
    """What is shared at present, by aspect and task."""


@dataclass(frozen=True)
class ShareMostHeld(Command):
    """Tell the proposer of the value of an aspect that enough users hold, and more than hold any other."""

    aspect: str
    task: str | None
    holders: Mapping[str, int]
    """How many users hold each value."""


def decide(shared: Shared, command: ShareMostHeld) -> list[Event]:
    """Share a value that takes the lead, tell when its count falls, and take it back when few hold it."""
    told = shared.told.get((command.aspect, command.task))
    most = max(command.holders.values(), default=0)
    leading = [value for value, users in command.holders.items() if users == most and users >= MIN_USERS]
    if told and told.value in leading:
        return [_shared(command, told.value, most)] if most < told.users else []
    if len(leading) == 1:
        return [_shared(command, leading[0], most)]
    return [_shared(command, told.value, 0)] if told else []


def evolve(shared: Shared, event: Event) -> Shared:
    """What the proposer has heard after an event."""
    if not isinstance(event, PreferenceShared):
        return shared
    told = {**shared.told, (event.aspect, event.task): event}
    return Shared({subject: last for subject, last in told.items() if last.users})


def holdings(agent: str, profile: Profile) -> set[Holding]:
    """What a user counts for: known aspects that they stated or confirmed, for good and for any setting."""
    return {
        Holding(agent, preference.aspect, preference.scope.task or "", preference.value)
        for preference in profile.preferences
        if preference.state == "active"
        and preference.value
        and preference.scope.setting is None
        and preference.expires_at is None
    }


def _shared(command: ShareMostHeld, value: str, users: int) -> PreferenceShared:
    return PreferenceShared(
        **command.stamp,
        aspect=command.aspect,
        value=value,
        task=command.task,
        instruction=ASPECTS[command.aspect].values[value].instruction,
        users=users,
    )
