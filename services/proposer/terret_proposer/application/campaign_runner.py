"""Runs one campaign's search to its end, or until someone cancels it."""

import asyncio
import logging
from functools import partial

from terret.errors import Invalid
from terret_proposer import strategies
from terret_proposer.application.batches import BatchLog
from terret_proposer.application.capped_chat import CappedChat, campaign_cap
from terret_proposer.application.coding_agent import run_coding_agent
from terret_proposer.application.search_port import ServicePort
from terret_proposer.application.service import ProposerService
from terret_proposer.domain import campaign_stream
from terret_proposer.domain.campaign.commands import EndCampaign
from terret_proposer.domain.values import Ending, Plan
from terret_proposer.search import Search, SearchInputs, StopCampaign
from terret_runtime.retry import OUTAGES
from terret_runtime.telemetry import span
from terret_trials.models import Chat
from terret_trials.runs import RUN_RULES

logger = logging.getLogger("terret.proposer")

UPGRADED = "An upgrade changed how runs are made and scored. Run `terret improve` for a new campaign."


class CampaignRunner:
    """One try at a campaign. An outage of the database or of NATS is raised, and the next try replays it."""

    def __init__(self, service: ProposerService, plan: Plan) -> None:
        self._service = service
        self._plan = plan
        self._search: Search | None = None

    async def run(self) -> None:
        """Search, and record the ending, in the trace of the request that started the campaign."""
        plan = self._plan
        stored_events = await self._service.log.read(campaign_stream(plan.campaign))
        with span("campaign", stored_events[0].trace):
            ending = await self._with_all_spending(await self._search_until_cancelled())
            await self._service.handle(plan.campaign, EndCampaign(plan.setup.agent, ending))

    async def _with_all_spending(self, ending: Ending) -> Ending:
        """Stop the runs that are under way, and count what was paid for those and for any that were lost."""
        accounts = self._service.trials.accounts
        account = campaign_cap(self._plan).account
        await accounts.close(account)
        return ending.model_copy(update={"cost_usd": max(ending.cost_usd, await accounts.spent_usd(account))})

    async def _search_until_cancelled(self) -> Ending:
        search = asyncio.create_task(self._search_to_the_end())
        cancellation = asyncio.create_task(self._service.log.changed.until(self._cancelled_by))
        try:
            await asyncio.wait([search, cancellation], return_when=asyncio.FIRST_COMPLETED)
        finally:
            search.cancel()
            cancellation.cancel()
            await asyncio.wait([search, cancellation])
        if search.cancelled():
            return await self._end_early(StopCampaign("cancelled", f"{cancellation.result()} cancelled it."))
        return search.result()

    async def _cancelled_by(self) -> str | None:
        campaign = await self._service.load_campaign(self._plan.setup.agent, self._plan.campaign)
        return campaign.cancelled_by

    async def _search_to_the_end(self) -> Ending:
        plan = self._plan
        if plan.setup.rules != RUN_RULES:
            return await self._end_early(StopCampaign("cancelled", UPGRADED))
        chat = None
        try:
            batches = BatchLog(self._service.database, self._service.trials, plan)
            await batches.load()
            if plan.config.model and not plan.survey_only:
                chat = CappedChat(plan, self._service.trials.accounts)
            inputs = await self._load_inputs(chat)
            self._search = Search(plan, inputs, ServicePort(self._service, plan, batches))
            return await self._search.run()
        except OUTAGES:
            raise
        except Invalid as error:
            return await self._end_early(StopCampaign("broken", str(error)))
        except Exception:
            logger.exception("The campaign %s failed.", plan.campaign)
            return await self._end_early(
                StopCampaign("unavailable", "The proposer failed. Its log has the cause.")
            )
        finally:
            if chat:
                await chat.close()

    async def _end_early(self, stop: StopCampaign) -> Ending:
        progress = await self._service.load_progress(self._plan.campaign)
        if self._search:
            ending = await self._search.end(stop)
            # A replay may not yet have counted all that was spent before it.
            if ending.runs >= progress.runs:
                return ending
        return Ending(stopped=stop.stopped, reason=str(stop), runs=progress.runs, cost_usd=progress.cost_usd)

    async def _load_inputs(self, chat: Chat | None) -> SearchInputs:
        trials = self._service.trials
        runner = await trials.runner(self._plan.setup.runner)
        sources = [
            file.data.decode(errors="ignore") for file in runner.code.values() if b"\0" not in file.data
        ]
        return SearchInputs(
            cases=await trials.cases(self._plan.setup.suite),
            runner=runner.config,
            strategies=strategies.load(self._plan.config.strategies),
            code="\n".join(sources),
            model=chat,
            run_coding_agent=partial(run_coding_agent, trials, self._plan)
            if self._plan.config.command
            else None,
        )
