from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import AfterValidator

from terret.errors import Invalid
from terret.ledger.entry import timestamp
from terret.ledger.pack import Scope
from terret.model import AGENT_PATTERN
from terret_runtime.web.auth import Auditor
from terret_runtime.web.principals import Principal

MAX_INDEX = 2**62


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""A date, or a time. With no zone it is UTC."""
AgentPath = Annotated[str, Path(pattern=AGENT_PATTERN)]
AgentFilter = Annotated[str | None, Query(pattern=AGENT_PATTERN)]
Index = Annotated[int, Path(ge=0, le=MAX_INDEX)]
Size = Annotated[int, Query(ge=0, le=MAX_INDEX)]
After = Annotated[int, Query(ge=-1, le=MAX_INDEX, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1_000)]


async def _scope(
    caller: Auditor, agent: AgentFilter = None, since: Time | None = None, until: Time | None = None
) -> Scope:
    caller.check_agent(agent or caller.agent)
    if since and until and since > until:
        raise Invalid("The period ends before it begins.")
    return Scope(agent or caller.agent, *(timestamp(time) if time else None for time in (since, until)))


async def _auditor_of_all(caller: Auditor) -> Principal:
    caller.check_agent(None)
    return caller


Scoped = Annotated[Scope, Depends(_scope)]
AuditorOfAll = Annotated[Principal, Depends(_auditor_of_all)]
