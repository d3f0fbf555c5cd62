from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events.proposer import CampaignFinished, ProposalSubmitted
from terret_proposer.events import CampaignPlanned
from terret_proposer.tables import campaigns, proposals
from terret_runtime.eventlog.store import StoredEvent
from terret_runtime.eventlog.transaction import Projection


async def _index(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    for record in records:
        match event := record.event:
            case CampaignPlanned(plan=plan):
                row = {"id": plan.campaign, "agent": event.agent, "number": plan.number, "running": True}
                await sql.execute(campaigns.insert(), row)
            case CampaignFinished():
                await sql.execute(
                    campaigns.update().where(campaigns.c.id == event.campaign).values(running=False)
                )
            case ProposalSubmitted():
                await sql.execute(proposals.insert(), {"id": event.proposal, "campaign": event.campaign})


INDEX = Projection([campaigns, proposals], _index)
