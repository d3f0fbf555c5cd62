"""The path and query parameters that the routes and the pages share."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import AfterValidator

from terret.api.ledger import ChangeFlag, ChangeKind, ChangeOutcome, ChangeState
from terret.errors import Invalid
from terret.ledger.entry import timestamp
from terret.ledger.pack import Scope
from terret.model import AGENT_PATTERN
from terret_ledger.api.auth import CanSearchHistory
from terret_ledger.queries.filters import ChangeFilter, EntryFilter

MAX_INDEX = 2**62


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""A date, or a time. With no zone it is UTC."""
AgentPath = Annotated[str, Path(pattern=AGENT_PATTERN)]
Index = Annotated[int, Path(ge=0, le=MAX_INDEX)]
Size = Annotated[int, Query(ge=0, le=MAX_INDEX)]
After = Annotated[int, Query(ge=-1, le=MAX_INDEX, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1_000)]
TextFilter = Annotated[str | None, Query(max_length=500)]
DigestPrefix = Annotated[str, Query(pattern="^[0-9a-f]{4,64}$")]


async def _readable_agent(
    caller: CanSearchHistory, agent: Annotated[str | None, Query(pattern=AGENT_PATTERN)] = None
) -> str | None:
    if agent:
        caller.check_agent(agent)
    return agent or caller.agents


ReadableAgent = Annotated[str | None, Depends(_readable_agent)]
"""The agent that was asked for, or else those that the caller is limited to. Needs `CanSearchHistory`."""


async def _readable_scope(
    agent: ReadableAgent, since: Time | None = None, until: Time | None = None
) -> Scope:
    if since and until and since > until:
        raise Invalid("The period ends before it begins.")
    return Scope(agent, timestamp(since) if since else None, timestamp(until) if until else None)


ReadableScope = Annotated[Scope, Depends(_readable_scope)]
"""A `ReadableAgent` and a period."""


async def _change_filter(
    state: ChangeState | None = None,
    flag: ChangeFlag | None = None,
    actor: TextFilter = None,
    kind: ChangeKind | None = None,
    outcome: ChangeOutcome | None = None,
) -> ChangeFilter:
    return ChangeFilter(state, flag, actor.strip() if actor else None, kind, outcome)


async def _entry_filter(
    type: TextFilter = None,
    actor: TextFilter = None,
    proposal: TextFilter = None,
    preferences: bool = False,
    interventions: bool = False,
) -> EntryFilter:
    return EntryFilter(type, actor.strip() if actor else None, proposal, preferences, interventions)


WantedChanges = Annotated[ChangeFilter, Depends(_change_filter)]
WantedEntries = Annotated[EntryFilter, Depends(_entry_filter)]
