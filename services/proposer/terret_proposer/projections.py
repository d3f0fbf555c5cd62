"""The index of campaigns and their proposals: how events fill it, and how it is read."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events.proposer import CampaignFinished, ProposalSubmitted
from terret_proposer.domain.campaign.events import CampaignPlanned
from terret_proposer.tables import campaigns, proposals
from terret_runtime.eventlog.store import StoredEvent
from terret_runtime.eventlog.transaction import Projection


class CampaignKey(NamedTuple):
    """Names a campaign."""

    agent: str
    id: str


async def _index(sql: AsyncConnection, stored_events: Sequence[StoredEvent]) -> None:
    for stored in stored_events:
        event = stored.event
        match event:
            case CampaignPlanned(plan=plan):
                row = {"id": plan.campaign, "agent": event.agent, "number": plan.number, "running": True}
                await sql.execute(campaigns.insert(), row)
            case CampaignFinished():
                await sql.execute(campaigns.update().filter_by(id=event.campaign).values(running=False))
            case ProposalSubmitted():
                await sql.execute(proposals.insert(), {"id": event.proposal, "campaign": event.campaign})


CAMPAIGN_INDEX = Projection([campaigns, proposals], _index)


async def newest_campaigns(sql: AsyncConnection, agent: str, limit: int, before: int | None) -> list[str]:
    """The ids of an agent's campaigns with a number below `before`, the newest first."""
    query = select(campaigns.c.id).filter_by(agent=agent).order_by(campaigns.c.number.desc()).limit(limit)
    if before is not None:
        query = query.where(campaigns.c.number < before)
    return list(await sql.scalars(query))


async def running_campaigns(sql: AsyncConnection) -> list[CampaignKey]:
    """The campaigns that have not ended."""
    rows = await sql.execute(select(campaigns).where(campaigns.c.running))
    return [CampaignKey(row.agent, row.id) for row in rows]


async def campaign_numbered(sql: AsyncConnection, agent: str, number: int) -> str | None:
    """The id of an agent's campaign with this number."""
    campaign: str | None = await sql.scalar(select(campaigns.c.id).filter_by(agent=agent, number=number))
    return campaign


async def campaign_of_proposal(sql: AsyncConnection, proposal: str) -> str | None:
    """The id of the campaign that submitted a proposal."""
    campaign: str | None = await sql.scalar(select(proposals.c.campaign).filter_by(id=proposal))
    return campaign


async def agents_with_campaigns(sql: AsyncConnection) -> list[str]:
    """The names of the agents that have had a campaign, in order."""
    return list(await sql.scalars(select(campaigns.c.agent).distinct().order_by(campaigns.c.agent)))
