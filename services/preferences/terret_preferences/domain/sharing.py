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

    values: Mapping[tuple[str, str | None], str] = field(default_factory=dict)
    """The last value that was shared, by aspect and task."""


@dataclass(frozen=True)
class ShareMostHeld(Command):
    """Tell the proposer of the value of an aspect that enough users hold, and more than hold any other."""

    aspect: str
    task: str | None
    holders: Mapping[str, int]
    """How many users hold each value."""


def decide(shared: Shared, command: ShareMostHeld) -> list[Event]:
    """Share the leading value, unless it is the one that was shared last."""
    most = max(command.holders.values())
    leading = [value for value, users in command.holders.items() if users == most]
    if most < MIN_USERS or len(leading) > 1:
        return []
    [value] = leading
    if shared.values.get((command.aspect, command.task)) == value:
        return []
    instruction = ASPECTS[command.aspect].values[value].instruction
    return [
        PreferenceShared(
            **command.stamp,
            aspect=command.aspect,
            value=value,
            task=command.task,
            instruction=instruction,
            users=most,
        )
    ]


def evolve(shared: Shared, event: Event) -> Shared:
    """What the proposer has heard after an event."""
    if not isinstance(event, PreferenceShared):
        return shared
    return Shared({**shared.values, (event.aspect, event.task): event.value})


def holdings(agent: str, profile: Profile) -> set[Holding]:
    """What a user counts for: never `other`, which has no value, nor what holds in one setting only."""
    return {
        Holding(agent, preference.aspect, preference.scope.task or "", preference.value)
        for preference in profile.in_force
        if preference.value and preference.scope.setting is None
    }
