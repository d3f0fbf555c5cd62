"""Reports on campaigns."""

from terret import harness
from terret.api.proposer import CampaignReport, CampaignSummary
from terret.errors import NotFound
from terret_proposer import projections
from terret_proposer.application import ProposerService


async def report(service: ProposerService, agent: str, id: str, wait_s: float = 0) -> CampaignReport:
    """A campaign's report, once it has ended or after `wait_s` seconds."""

    async def has_ended() -> bool:
        campaign = await service.load_campaign(agent, id)
        return campaign.ending is not None

    if wait_s:
        await service.log.changed.until(has_ended, wait_s)
    campaign = await service.load_campaign(agent, id)
    progress = await service.load_progress(campaign.id)
    spend = campaign.ending or progress
    return CampaignReport(
        id=campaign.id,
        agent=agent,
        number=campaign.plan.number,
        started_by=campaign.started_by,
        started_at=campaign.started_at,
        stopped=campaign.ending.stopped if campaign.ending else None,
        reason=campaign.ending.reason if campaign.ending else "",
        runs=spend.runs,
        cost_usd=spend.cost_usd,
        progress=progress,
        seed=campaign.plan.seed,
        budget_usd=campaign.plan.config.budget_usd,
        rounds=campaign.rounds,
        proposals=tuple(campaign.proposals.values()),
    )


async def summaries(
    service: ProposerService, agent: str, limit: int, before: int | None = None
) -> list[CampaignSummary]:
    """An agent's campaigns, the newest first."""
    reports = [await report(service, agent, id) for id in await service.campaign_ids(agent, limit, before)]
    return [CampaignSummary.model_validate(dict(full), extra="ignore") for full in reports]


async def agent_names(service: ProposerService) -> list[str]:
    """The agents that have had a campaign."""
    async with service.database.read() as sql:
        return await projections.agents_with_campaigns(sql)


async def patch(service: ProposerService, agent: str, id: str, proposal_id: str | None, prefix: str) -> str:
    """The diff of one proposal, or of all that the gate accepted in a campaign."""
    campaign = await service.load_campaign(agent, id)
    if proposal_id:
        chosen = [proposal for proposal in campaign.proposals.values() if proposal.id == proposal_id]
        wanted = f"proposal {proposal_id!r}"
    else:
        chosen = [proposal for proposal in campaign.proposals.values() if proposal.decision == "accepted"]
        wanted = "accepted proposal"
    if not chosen:
        raise NotFound(f"The campaign {campaign.id} has no {wanted}.")
    last = chosen[-1]
    if not last.digest:
        raise NotFound(f"The proposal {proposal_id} was dropped. The ledger has its diff.")
    old = await service.trials.harness(chosen[0].parent)
    new = await service.trials.harness(last.digest)
    return harness.diff(old, new, prefix)
