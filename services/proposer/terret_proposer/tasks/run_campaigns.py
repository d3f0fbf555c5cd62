"""The leader's task that runs campaigns."""

from terret_proposer import projections
from terret_proposer.application import ProposerService
from terret_proposer.application.campaign_runner import CampaignRunner
from terret_proposer.projections import CampaignKey
from terret_runtime.tasks import run_per_key


async def run_campaigns(service: ProposerService) -> None:
    """Run every campaign that has not ended, side by side."""

    async def find_running() -> list[CampaignKey]:
        async with service.database.read() as sql:
            return await projections.running_campaigns(sql)

    async def run(key: CampaignKey) -> None:
        campaign = await service.load_campaign(key.agent, key.id)
        if not campaign.ending:  # it may have ended since it was found
            await CampaignRunner(service, campaign.plan).run()

    await run_per_key(service.log.changed, find_running, run)
