"""The bodies of the operations routes, which every service has."""

from dataclasses import dataclass

from pydantic import Field

from terret.model import Model


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with a service, and how to mend it."""

    problem: str
    remedy: str


class FeedPositions(Model):
    """Where a service's feeds stand. A reader has caught up once it has received all that is logged."""

    logged: dict[str, int]
    """By reader."""
    received: dict[str, int]
    """By owner."""
    parked: int


class ParkedMessage(Model):
    """A message that could not be handled, or that waits behind one."""

    id: int
    source: str
    sequence: int | None
    agent: str | None
    reason: str


class DiscardRequest(Model):
    """Why an operator gives up on a parked message."""

    reason: str = Field(pattern=r"\S", max_length=4_000)


class Rebuilt(Model):
    """How many events a service's projections were made again from."""

    events: int
