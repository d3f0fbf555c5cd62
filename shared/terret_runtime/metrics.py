"""The Prometheus metrics that every service has. No label ever names a user or a case."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric

from terret.model import covers

REQUESTS = Histogram(
    "terret_http_request_seconds",
    "How long requests took.",
    ["route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
EVENTS = Counter("terret_events", "Events that this replica has appended to its log.", ["type"])
LAG = Gauge("terret_consumer_lag", "Messages that waited on a stream at the last pull.", ["stream"])
LOGGED = Gauge("terret_feed_logged", "Events that an owner has logged for a reader.", ["owner", "reader"])
RECEIVED = Gauge(
    "terret_feed_received", "Events that a reader has taken in from an owner.", ["owner", "reader"]
)
PARKED = Gauge(
    "terret_parked_messages", "Messages that could not be handled, or wait behind one.", ["service"]
)
PROBLEMS = Gauge("terret_problems", "Problems that `terret doctor` would name.", ["service"])


@dataclass(frozen=True)
class OfAgents:
    """A collector of the series whose `agent` label is one of some agents, or with None, of all series."""

    agents: str | None

    def collect(self) -> Iterator[Metric]:
        """Each metric, with only those series."""
        for metric in REGISTRY.collect():
            shown = copy(metric)
            shown.samples = [
                each for each in metric.samples if covers(self.agents, each.labels.get("agent", "*"))
            ]
            if shown.samples or self.agents is None:
                yield shown
