"""The decider that records each reading of held-out runs."""

from terret.events import Event
from terret.events.gate import RunsInspected
from terret_gate.domain.commands import RecordInspection

Readings = tuple[RunsInspected, ...]


def decide(_: Readings, command: RecordInspection) -> list[Event]:
    """Record the reading, even where it repeats an earlier one."""
    reading = RunsInspected(
        **command.stamp,
        change=command.change,
        actor=command.actor,
        reason=command.reason,
        cases=command.cases,
    )
    return [reading]


def evolve(readings: Readings, event: Event) -> Readings:
    """Keep each reading."""
    if isinstance(event, RunsInspected):
        return (*readings, event)
    return readings
