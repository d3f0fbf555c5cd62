"""What a service's domain is made of. Nothing here does any I/O, so a domain may import it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Generic, TypedDict, TypeVar

from pydantic import TypeAdapter

from terret.events import Event
from terret.model import now

State = TypeVar("State")
AnyCommand = TypeVar("AnyCommand", bound="Command")


class Stamp(TypedDict):
    """The fields that every event has."""

    agent: str
    at: datetime


@dataclass(frozen=True)
class Command:
    """A request to change something about an agent. It brings the time, so that deciding stays pure."""

    agent: str
    at: datetime = field(default_factory=now, kw_only=True)

    @property
    def stamp(self) -> Stamp:
        """The command's agent and time, to pass to each event that it causes."""
        return Stamp(agent=self.agent, at=self.at)


@dataclass(frozen=True)
class SnapshotFormat(Generic[State]):
    """How a state is stored, so that loading it need not replay its whole stream."""

    encode: Callable[[State], bytes]
    decode: Callable[[bytes], State]
    every: int = 500
    """How many events may follow a snapshot before the next is written."""


def json_snapshots(state_type: type[State]) -> SnapshotFormat[State]:
    """Snapshots as JSON, for a state that is made of dataclasses, models and plain values."""
    adapter = TypeAdapter(state_type)
    return SnapshotFormat(adapter.dump_json, adapter.validate_json)


@dataclass(frozen=True, eq=False)
class Decider(Generic[State, AnyCommand]):
    """An initial state and two pure functions: what a command causes, and what an event changes.

    States are shared between callers, so `evolve` returns a new one and changes none.
    """

    initial: State
    decide: Callable[[State, AnyCommand], Sequence[Event]]
    evolve: Callable[[State, Event], State]
    snapshots: SnapshotFormat[State] | None = None
    cached: bool = True
    """Whether states stay in memory between transactions. Turn it off where a stream can be deleted."""

    def fold(self, state: State, events: Iterable[Event]) -> State:
        """The state after these events."""
        return reduce(self.evolve, events, state)
