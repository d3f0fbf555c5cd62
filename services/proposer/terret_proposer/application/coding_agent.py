"""Has a worker run a campaign's coding agent."""

from terret_proposer.application.capped_chat import campaign_cap
from terret_proposer.domain.values import Plan
from terret_trials.queue.store import Trials
from terret_trials.runners.coding_agent import runner_for
from terret_trials.runners.editing import Assignment
from terret_trials.runs import Run, RunRequest
from terret_trials.suites.cases import Case


async def run_coding_agent(
    trials: Trials, plan: Plan, digest: str, assignment: Assignment, round: int, allowance_usd: float
) -> Run:
    """Its run on a version, which is made once in a round. It is paid from the campaign's account."""
    case = Case(id=f"{plan.campaign} {round}", input=assignment.model_dump())
    runner = runner_for(plan.config, await trials.runner(plan.setup.runner))
    digests = {"suite": await trials.save_suite([case]), "runner": await trials.save_runner(runner)}
    cap = campaign_cap(plan)
    spent_usd = await trials.accounts.spent_usd(cap.account)
    [run] = await trials.run(
        plan.setup.model_copy(update=digests),
        [RunRequest(digest, case.id)],
        cap=cap._replace(usd=min(cap.usd, spent_usd + allowance_usd)),
    )
    return run
