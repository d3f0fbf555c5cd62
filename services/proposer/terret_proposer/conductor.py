"""Plays each running campaign, in the leading replica, on a desk that is the service's own stores."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from functools import partial

from sqlalchemy import select

from terret.api.proposer import Progress, Proposal, Round
from terret.errors import Invalid
from terret_proposer import agent as agents
from terret_proposer import campaign as campaigns
from terret_proposer import strategies, tables
from terret_proposer.batches import BatchLog
from terret_proposer.campaign import Campaign, Conclude, Drop, End, Remember, Submit
from terret_proposer.edits import Attempt
from terret_proposer.events import PreferenceNoted
from terret_proposer.proposer import Proposer
from terret_proposer.report import Ending, Plan
from terret_proposer.search import Materials, Search, Situation, Step, Stop
from terret_proposer.strategies.preferences import sentence
from terret_runtime.database import upsert
from terret_runtime.retry import OUTAGES, keep_running
from terret_runtime.telemetry import span
from terret_trials.models import Chat
from terret_trials.runs import RUN_RULES, Run, RunRequest

logger = logging.getLogger("terret.proposer")
SHOW_EVERY_S = 0.5
UPGRADED = "An upgrade changed how runs are made and scored. Run `terret improve` for a new campaign."


async def conduct(proposer: Proposer) -> None:
    table, begun = tables.campaigns, set[str]()

    async def waiting() -> dict[str, str]:
        async with proposer.database.read() as sql:
            running = await sql.execute(select(table.c.id, table.c.agent).where(table.c.running))
        return {campaign: agent for campaign, agent in running if campaign not in begun}

    async with asyncio.TaskGroup() as playing:
        while True:
            for campaign, agent in (await proposer.log.changed.until(waiting) or {}).items():
                begun.add(campaign)
                playing.create_task(keep_running(partial(_play, proposer, agent, campaign)))


async def _play(proposer: Proposer, agent: str, id: str) -> None:
    with span("campaign", (await proposer.log.read(campaigns.stream(id)))[0].trace):
        await _play_until_cancelled(proposer, agent, id)


async def _play_until_cancelled(proposer: Proposer, agent: str, id: str) -> None:
    desk = ServiceDesk(proposer, (await proposer.campaign(agent, id)).plan)

    async def cancelled() -> str | None:
        return (await desk.campaign()).cancelled_by

    tasks = searching, watching = (
        asyncio.create_task(desk.search()),
        asyncio.create_task(proposer.log.changed.until(cancelled)),
    )
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if searching.cancelled():
        ending = await desk.cut_short(Stop("cancelled", f"{watching.result()} cancelled it."))
    else:
        ending = searching.result()
    await proposer.do(id, End(ending))


class ServiceDesk:
    def __init__(self, proposer: Proposer, plan: Plan) -> None:
        self._proposer, self._trials, self._plan = proposer, proposer.trials, plan
        self._shown, self._shown_at = Progress(), 0.0
        self._search: Search | None = None
        self._batches = BatchLog(proposer.database, proposer.trials, plan)

    async def search(self) -> Ending:
        """An outage of the database or of NATS is raised, and the campaign is then played again."""
        if self._plan.setup.rules != RUN_RULES:
            return await self.cut_short(Stop("cancelled", UPGRADED))
        config, chat = self._plan.config, None
        try:
            await self._batches.load()
            if config.model and not self._plan.survey_only:
                chat = Chat(config.model, config.base_url, price=config.price)
            self._search = Search(self._plan, await self._materials(chat), self)
            return await self._search.run()
        except OUTAGES:
            raise
        except Invalid as error:
            return await self.cut_short(Stop("broken", str(error)))
        except Exception:
            logger.exception("The campaign %s failed.", self._plan.campaign)
            return await self.cut_short(Stop("unavailable", "The proposer failed. Its log has the cause."))
        finally:
            if chat:
                await chat.close()

    async def cut_short(self, stop: Stop) -> Ending:
        shown = await self._proposer.progress(self._plan.campaign)
        ending = Ending(stopped=stop.stopped, reason=str(stop), runs=shown.runs, cost_usd=shown.cost_usd)
        # A campaign that is being played again has not yet counted all that it spent before.
        return max(await self._search.end(stop), ending, key=lambda one: one.runs) if self._search else ending

    async def campaign(self) -> Campaign:
        return await self._proposer.campaign(self._plan.setup.agent, self._plan.campaign)

    async def situation(self) -> Situation:
        agent, _ = await self._proposer.agent(self._plan.setup.agent)
        await self.save(agent.files)
        return agent.situation

    async def save(self, files: Mapping[str, str]) -> str:
        return await self._trials.save_harness(files)

    async def files(self, digest: str) -> Mapping[str, str]:
        return await self._trials.harness(digest)

    async def run(self, asks: Sequence[RunRequest]) -> Sequence[Run]:
        return await self._batches.run(asks)

    async def cut_off(self, asks: Sequence[RunRequest]) -> int:
        return self._batches.cut_off(asks)

    async def stored(self, digest: str) -> Sequence[Run]:
        return await self._trials.stored(self._plan.setup, digest)

    async def recall(self, name: str) -> Step | None:
        return (await self.campaign()).steps.get(name)

    async def remember(self, name: str, step: Step) -> None:
        await self._proposer.do(self._plan.campaign, Remember(name, step))

    async def drop(self, dropped: Sequence[tuple[Proposal, str]]) -> None:
        await self._proposer.do(self._plan.campaign, *(Drop(*one) for one in dropped))

    async def submit(self, proposal: Proposal, files: Mapping[str, str]) -> bool:
        async def answered() -> str | None:
            agent, _ = await self._proposer.agent(self._plan.setup.agent)
            campaign = await self.campaign()
            if campaign.gate_fault == proposal.id:
                raise Stop("gate", f"The gate could not judge {proposal.id}. `terret status` has the cause.")
            if not (decision := campaign.proposals[proposal.id].decision) and not agent.open:
                raise Stop(
                    "closed", "The gate has spent its attempts or its budget. A reviewer can renew them."
                )
            return decision

        with span("submit proposal", await self._origin(proposal)):
            await self._proposer.do(self._plan.campaign, Submit(proposal, files))
        return await self._proposer.log.changed.until(answered) == "accepted"

    async def conclude(self, round: Round, attempts: Sequence[Attempt]) -> None:
        await self._proposer.do(self._plan.campaign, Conclude(round, attempts))

    async def show(self, progress: Progress) -> None:
        if not self._shown_at:
            self._shown = await self._proposer.progress(self._plan.campaign)
        due = progress.doing != self._shown.doing or time.monotonic() - self._shown_at > SHOW_EVERY_S
        if due and progress.runs >= self._shown.runs:
            async with self._proposer.database.write(alone=False) as sql:
                row = {"campaign": self._plan.campaign, "body": progress.model_dump_json()}
                await upsert(sql, tables.progress, [row])
            self._shown = progress
        if due:
            self._shown_at = time.monotonic()

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _origin(self, proposal: Proposal) -> str | None:
        """The trace that led to a shared preference, where that is what the proposal offers."""
        if proposal.edits[0].strategy != "preferences":
            return None
        offered = str(proposal.edits[0].changes[0].new).strip()
        for record in reversed(await self._proposer.log.read(agents.stream(self._plan.setup.agent))):
            if isinstance(noted := record.event, PreferenceNoted) and sentence(noted.preference) == offered:
                return record.trace
        return None

    async def _materials(self, chat: Chat | None) -> Materials:
        runner = await self._trials.runner(self._plan.setup.runner)
        code = (file.data.decode(errors="ignore") for file in runner.code.values() if b"\0" not in file.data)
        return Materials(
            cases=await self._trials.cases(self._plan.setup.suite),
            runner=runner.config,
            strategies=strategies.load(self._plan.config.strategies),
            code="\n".join(code),
            model=chat,
        )
