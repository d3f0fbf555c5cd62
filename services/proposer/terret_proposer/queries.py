"""What people can ask of the proposer, through its API or on a page."""

from collections.abc import Sequence

from terret import harness
from terret.api.proposer import (
    CampaignReport,
    CampaignSummary,
    RunDetail,
    RunList,
    RunSummary,
    WeaknessReport,
)
from terret.errors import NotFound
from terret_proposer import weaknesses
from terret_proposer.campaign import Campaign
from terret_proposer.proposer import Proposer, newest
from terret_proposer.traces import cause, clipped
from terret_proposer.weaknesses import run_id
from terret_trials.runs import Run, Setup

RECENT_CAMPAIGNS = 20
"""In which a version is looked for by the start of its digest."""


async def report(proposer: Proposer, agent: str, id: str) -> CampaignReport:
    campaign = await proposer.campaign(agent, id)
    progress = await proposer.progress(campaign.plan.campaign)
    spend = campaign.ending or progress
    return CampaignReport(
        id=campaign.plan.campaign,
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


async def campaigns(
    proposer: Proposer, agent: str, limit: int, before: int | None = None
) -> list[CampaignSummary]:
    """The newest first."""
    async with proposer.database.read() as sql:
        ids = await newest(sql, agent, limit, before)
    reports = [await report(proposer, agent, one) for one in ids]
    return [CampaignSummary(**one.model_dump(include=set(CampaignSummary.model_fields))) for one in reports]


async def patch(proposer: Proposer, agent: str, id: str, proposal: str | None, prefix: str) -> str:
    """Of one proposal, or of all that the gate accepted in a campaign."""
    campaign = await proposer.campaign(agent, id)
    chosen = [
        one
        for one in campaign.proposals.values()
        if (one.id == proposal if proposal else one.decision == "accepted")
    ]
    if not chosen:
        missing = f"proposal {proposal!r}" if proposal else "accepted proposal"
        raise NotFound(f"The campaign {campaign.plan.campaign} has no {missing}.")
    if not chosen[-1].digest:
        raise NotFound(f"The proposal {proposal} was dropped. The ledger has its diff.")
    old, new = [await proposer.trials.harness(digest) for digest in (chosen[0].parent, chosen[-1].digest)]
    return harness.diff(old, new, prefix)


async def weak_spots(proposer: Proposer, name: str) -> WeaknessReport:
    """Of best, from the stored dev runs that were made under the newest rules."""
    agent, setup = await proposer.agent(name)
    stored = next(filter(None, await _runs_by_rules(proposer, setup, agent.best)), [])
    cases = {case.id: case for case in await proposer.trials.cases(setup.suite)}
    return WeaknessReport(
        version=agent.best,
        runs=len(stored),
        cases=len({run.case for run in stored}),
        score=weaknesses.score(stored) if stored else None,
        weaknesses=weaknesses.find(stored, cases, agent.tasks),
        preferences=list({(one.aspect, one.task): one for one in agent.preferences}.values()),
    )


async def runs(
    proposer: Proposer,
    name: str,
    version: str | None,
    case: str | None,
    failed: bool,
    offset: int,
    limit: int,
) -> RunList:
    digest, stored = await _stored(proposer, name, version)
    chosen = [run for run in stored if case in (None, run.case) and not (failed and run.score == 1)]
    lines = [
        RunSummary(
            id=run_id(run),
            output=clipped(cause(run) if run.failure else run.output, 200),
            **run.model_dump(include={"case", "score", "cost_usd", "seconds"}),
        )
        for run in chosen[offset : offset + limit]
    ]
    return RunList(version=digest, total=len(chosen), runs=lines)


async def trace(proposer: Proposer, name: str, id: str) -> RunDetail:
    _, setup = await proposer.agent(name)
    _, stored = await _stored(proposer, name, id.partition(":")[0]) if ":" in id else ("", [])
    if not (run := next((run for run in stored if run_id(run) == id), None)):
        raise NotFound(f"There is no dev run {id!r}. `terret runs` lists them.")
    case = next(case for case in await proposer.trials.cases(setup.suite) if case.id == run.case)
    return RunDetail(**dict(run), id=id, input=case.input, expected=case.expected)


async def _stored(proposer: Proposer, name: str, version: str | None) -> tuple[str, Sequence[Run]]:
    agent, setup = await proposer.agent(name)
    known = [agent.best]
    if version and not agent.best.startswith(version):
        async with proposer.database.read() as sql:
            ids = await newest(sql, name, RECENT_CAMPAIGNS)
        known = [digest for one in ids for digest in _versions(await proposer.campaign(name, one))]
    if not (digest := next((one for one in known if one.startswith(version or "")), None)):
        raise NotFound(f"No recent campaign of {name} has a version {version!r}.")
    return digest, [run for runs in await _runs_by_rules(proposer, setup, digest) for run in runs]


async def _runs_by_rules(proposer: Proposer, setup: Setup, digest: str) -> list[list[Run]]:
    """A version's stored runs under each edition of the rules, the newest first."""
    setups = [setup.model_copy(update={"rules": rules}) for rules in range(setup.rules, 0, -1)]
    return [await proposer.trials.stored(edition, digest) for edition in setups]


def _versions(campaign: Campaign) -> list[str]:
    proposed = (digest for one in campaign.proposals.values() for digest in (one.parent, one.digest))
    return [*(one.parent for one in campaign.rounds), *filter(None, proposed)]
