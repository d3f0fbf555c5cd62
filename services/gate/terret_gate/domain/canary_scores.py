"""The decider that gathers users' scores while a canary runs."""

from terret.events import Event
from terret_gate.domain.commands import RecordCanaryScores
from terret_gate.domain.events import CanaryObserved
from terret_gate.statistics.canary import Arrival

Observations = tuple[CanaryObserved, ...]


def decide(observations: Observations, command: RecordCanaryScores) -> list[Event]:
    """Record the scores. An empty batch counts only as the first, which starts the canary's clock."""
    if observations and not command.scores:
        return []
    return [CanaryObserved(**command.stamp, scores=command.scores)]


def evolve(observations: Observations, event: Event) -> Observations:
    """Keep each observation."""
    if isinstance(event, CanaryObserved):
        return (*observations, event)
    return observations


def arrivals(observations: Observations, canary: str, live: str) -> list[Arrival]:
    """Every score in order. An observation keeps each version's order only, so the two are spread evenly."""
    ordered: list[Arrival] = []
    for observed in observations:
        at_s = (observed.at - observations[0].at).total_seconds()
        placed = []
        for digest in (live, canary):
            scores = observed.scores.get(digest, [])
            for number, score in enumerate(scores):
                place = (number + 0.5) / len(scores)
                placed.append((place, Arrival(digest == canary, score, at_s)))
        ordered += [arrival for _, arrival in sorted(placed)]
    return ordered
