"""Which roles each service honours, so that a grant or a revocation becomes one entry and not four."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce

from terret.events import Event
from terret_ledger.domain.records import RoleGranted, RoleRevoked
from terret_runtime.eventlog.decider import Command, Decider
from terret_runtime.grants import Grant

GRANTS_STREAM = "grants"


@dataclass(frozen=True)
class Honoured:
    """The grants in force."""

    by_service: Mapping[str, frozenset[Grant]] = field(default_factory=dict)
    dropped_at: Mapping[Grant, datetime] = field(default_factory=dict)
    """When a service last saw each grant go."""

    @property
    def by_any(self) -> frozenset[Grant]:
        """Those that at least one service honours."""
        return frozenset().union(*self.by_service.values())


@dataclass(frozen=True)
class ReportGrants(Command):
    """Say all the grants that a service now honours."""

    service: str
    grants: frozenset[Grant]


class GrantsReported(Event, name="ledger.grants.reported"):
    """A service honours other grants than it last reported."""

    service: str
    added: frozenset[Grant]
    removed: frozenset[Grant]


def decide(honoured: Honoured, command: ReportGrants) -> list[Event]:
    """The difference from the service's last report, if there is one."""
    before = honoured.by_service.get(command.service, frozenset())
    # After an outage, each service may bring the same news of a grant that came and went.
    gone_since = {grant for grant, at in honoured.dropped_at.items() if at > command.at} - honoured.by_any
    added = command.grants - before - gone_since
    removed = before - command.grants
    if not (added or removed):
        return []
    return [GrantsReported(**command.stamp, service=command.service, added=added, removed=removed)]


def evolve(honoured: Honoured, event: Event) -> Honoured:
    """What each service honours after a report."""
    assert isinstance(event, GrantsReported)
    before = honoured.by_service.get(event.service, frozenset())
    by_service = {**honoured.by_service, event.service: (before | event.added) - event.removed}
    return Honoured(by_service, {**honoured.dropped_at, **dict.fromkeys(event.removed, event.at)})


def records_for(honoured: Honoured, command: ReportGrants) -> list[RoleGranted]:
    """The entries that a report calls for: the grants that it is the first to have, or the last to drop."""
    before = honoured.by_any
    after = reduce(evolve, decide(honoured, command), honoured).by_any
    return [
        kind(at=command.at, grant=grant, service=command.service, summary=_summary(grant))
        for kind, grants in ((RoleRevoked, before - after), (RoleGranted, after - before))
        for grant in sorted(grants, key=_summary)
    ]


def _summary(grant: Grant) -> str:
    source = f"token {grant.token}" if grant.token else f"{grant.claim} at {grant.issuer}"
    agents = "every agent" if grant.agents == "*" else grant.agents
    return f"{grant.holder} ({source}) as {grant.role} of {agents}"


HONOURED: Decider[Honoured, ReportGrants] = Decider(Honoured(), decide, evolve)
