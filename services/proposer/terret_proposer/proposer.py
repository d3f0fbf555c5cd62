"""What people can have the proposer do: take a project, start a campaign, cancel one."""

import asyncio
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.proposer import CampaignRequest, Preflight, Progress
from terret.errors import Invalid, NotFound, Refused
from terret.events import Actor
from terret.model import new_id, now
from terret_proposer import agent as agents
from terret_proposer import campaign as campaigns
from terret_proposer import events, strategies, tables
from terret_proposer.agent import AGENT, Agent
from terret_proposer.campaign import CAMPAIGN, Campaign, Cancel, Command, Start
from terret_proposer.edits import NO_EVIDENCE, Attempt
from terret_proposer.report import Plan
from terret_proposer.search.purse import fewest_runs, shortfall
from terret_runtime.service import Runtime
from terret_trials.config import ProposerConfig
from terret_trials.models import Chat
from terret_trials.proposer_project import ProposerProject
from terret_trials.queue.store import Trials
from terret_trials.runs import RUN_RULES, Setup

REMEMBERED_ATTEMPTS = 500


class Proposer:
    def __init__(self, runtime: Runtime) -> None:
        self.log, self.database, self.trials = runtime.log, runtime.database, Trials(runtime)

    async def configure(self, name: str, project: ProposerProject) -> Setup:
        strategies.load(project.config.strategies)
        suite, runner = (
            await self.trials.save_suite(project.cases),
            await self.trials.save_runner(project.runner),
        )
        setup = Setup(agent=name, suite=suite, runner=runner, rules=RUN_RULES)
        configured = events.AgentConfigured(agent=name, at=now(), setup=setup, config=project.config)
        await self.log.handle(AGENT, agents.stream(name), configured)
        return setup

    async def agent(self, name: str) -> tuple[Agent, Setup]:
        """The agent, and the setup for new runs: under today's rules, whenever it was applied."""
        agent = await self.log.load(AGENT, agents.stream(name))
        if not (agent.setup and agent.best and agent.min_gain):
            raise NotFound(f"The proposer does not know the agent {name} yet. Run `terret apply`.")
        return agent, agent.setup.model_copy(update={"rules": RUN_RULES})

    async def campaign(self, agent: str, id: str) -> Campaign:
        """`latest` stands for the agent's newest. A finished survey does not hide the campaign before it."""
        wanted = id
        if id == "latest":
            async with self.database.read() as sql:
                if not (found := await newest(sql, agent, 20)):
                    raise NotFound(f"The agent {agent} has had no campaign. Run `terret improve`.")
            for wanted in [*found, found[0]]:
                candidate = await self.log.load(CAMPAIGN, campaigns.stream(wanted))
                if candidate and not (candidate.plan.survey_only and candidate.ending):
                    break
        campaign = await self.log.load(CAMPAIGN, campaigns.stream(wanted)) if id.isalnum() else None
        if not campaign or campaign.plan.setup.agent != agent:
            raise NotFound(f"The agent {agent} has no campaign {id!r}.")
        return campaign

    async def progress(self, id: str) -> Progress:
        async with self.database.read() as sql:
            body = await sql.scalar(select(tables.progress.c.body).where(tables.progress.c.campaign == id))
        return Progress.model_validate_json(body or "{}")

    async def preflight(self, name: str, order: CampaignRequest) -> Preflight:
        """Raise what would stop the campaign, before anything is spent."""
        plan, _ = await self._plan(name, order)
        return await self._check(plan)

    async def start(self, name: str, order: CampaignRequest, actor: Actor) -> str:
        plan, epoch = await self._plan(name, order)
        await self._check(plan)
        async with self.log.transaction() as transaction:
            taken = (tables.campaigns.c.agent == name) & (tables.campaigns.c.number == plan.number)
            if rival := await transaction.sql.scalar(select(tables.campaigns.c.id).where(taken)):
                raise _busy(name, rival)
            await transaction.handle(
                CAMPAIGN, campaigns.stream(plan.campaign), (Start(plan, epoch, actor), now())
            )
        return plan.campaign

    async def cancel(self, agent: str, id: str, actor: Actor) -> None:
        await self.do((await self.campaign(agent, id)).plan.campaign, Cancel(actor))

    async def do(self, id: str, *commands: Command) -> None:
        async with self.log.transaction() as transaction:
            await transaction.handle(CAMPAIGN, campaigns.stream(id), *[(one, now()) for one in commands])

    async def _plan(self, name: str, order: CampaignRequest) -> tuple[Plan, int]:
        agent, setup = await self.agent(name)
        async with self.database.read() as sql:
            found = await newest(sql, name, 1)
        last = await self.campaign(name, found[0]) if found else None
        if last and not last.ending:
            raise _busy(name, last.plan.campaign)
        if not (agent.open or order.survey_only):
            raise Refused("The gate has spent its attempts or its budget. A reviewer can run `terret renew`.")
        limits = {
            "rounds": min(agent.config.rounds, order.rounds or agent.config.rounds),
            "budget_usd": min(agent.config.budget_usd, order.budget_usd or agent.config.budget_usd),
        }
        same_runner = last and last.plan.setup.runner == setup.runner
        plan = Plan(
            campaign=new_id(),
            number=last.plan.number + 1 if last else 0,
            seed=secrets.randbits(32) if order.seed is None else order.seed,
            setup=setup,
            config=agent.config.model_copy(update=limits),
            surface=agent.surface,
            min_gain=agent.min_gain,
            history=tuple(_lessons(last, setup, agent.epoch)) if last else (),
            usd_per_run=last.ending.usd_per_run or last.plan.usd_per_run
            if last and last.ending and same_runner
            else None,
            survey_only=order.survey_only,
        )
        return plan, agent.epoch

    async def _check(self, plan: Plan) -> Preflight:
        config, warnings = plan.config, []
        cases, runner = await self.trials.cases(plan.setup.suite), await self.trials.config(plan.setup.runner)
        if not plan.survey_only:
            if not plan.surface:
                raise Invalid("Nothing may be edited. Add an [[editable]] table to terret.toml.")
            if cause := shortfall(config, fewest_runs(len(cases), runner.deterministic), plan.usd_per_run):
                raise Invalid(cause)
            if config.model and not await asyncio.to_thread(_is_priced, config):
                warnings.append(f"{config.model} has no `price`, so calls to your own server count as free.")
        return Preflight(
            cases=len(cases),
            strategies=[
                name for name in strategies.load(config.strategies) if config.model or name != "reflection"
            ],
            rounds=config.rounds,
            budget_usd=config.budget_usd,
            usd_per_run=plan.usd_per_run,
            warnings=warnings,
        )


async def newest(sql: AsyncConnection, agent: str, limit: int, before: int | None = None) -> Sequence[str]:
    table = tables.campaigns
    query = select(table.c.id).where(table.c.agent == agent).order_by(table.c.number.desc()).limit(limit)
    return (await sql.scalars(query if before is None else query.where(table.c.number < before))).all()


def _lessons(last: Campaign, setup: Setup, epoch: int) -> list[Attempt]:
    """What still holds: dev evidence needs the same setup, and a refusal the same gate."""
    fates = {"accepted"}
    if last.plan.setup == setup:
        fates |= {"open", "lost", "dropped"}
    if last.epoch == epoch:
        fates |= {"suspect", "refused"}
    informative = (attempt for attempt in last.history.values() if attempt.reason != NO_EVIDENCE)
    return [attempt for attempt in informative if attempt.fate in fates][-REMEMBERED_ATTEMPTS:]


def _is_priced(config: ProposerConfig) -> bool:
    return Chat(config.model or "", config.base_url, price=config.price).priced


def _busy(agent: str, campaign: str) -> Refused:
    return Refused(f"The agent {agent} is in the campaign {campaign}. Wait for it, or run `terret cancel`.")
