"""Goes through a judgement again from its stored runs. Nothing is run, and nothing is recorded."""

import asyncio
from typing import NamedTuple

from sqlalchemy import select

from terret.api.gate.inspections import Outcome
from terret.api.gate.verdicts import Verdict
from terret.errors import NotFound, Refused
from terret_gate.domain.events import JudgementStarted
from terret_gate.judging.runs import QuestionRuns
from terret_gate.statistics import Budget, changed_cases, examine
from terret_gate.store import GateStore
from terret_gate.tables import judgements


class Replay(NamedTuple):
    """A judgement that has a verdict. Replaying it never waits, so that is done in a thread."""

    runs: QuestionRuns
    budget: Budget
    recorded: Verdict

    async def verdict(self) -> Verdict:
        """The verdict that the stored runs give now."""
        replaying = examine(self.runs.question, self.runs.replay, self.budget)
        return await asyncio.to_thread(asyncio.run, replaying)

    async def outcomes(self) -> dict[str, Outcome]:
        """The cases that the change fixed or broke."""
        replaying = changed_cases(self.runs.question, self.runs.replay, self.budget)
        return await asyncio.to_thread(asyncio.run, replaying)


async def load_replay(store: GateStore, name: str, id: str) -> Replay:
    """All that it takes to replay a change's latest judgement."""
    started, recorded = await latest_judgement(store, name, id)
    if recorded is None:
        raise Refused(f"{id} has no verdict.")
    runs = await QuestionRuns.load(store, name, started.asked)
    return Replay(runs, Budget(started.max_runs, started.max_usd), recorded)


async def latest_judgement(store: GateStore, name: str, id: str) -> tuple[JudgementStarted, Verdict | None]:
    """How a change's latest judgement started, and its verdict if it has one."""
    async with store.database.read() as sql:
        row = (await sql.execute(select(judgements).filter_by(agent=name, change=id))).first()
    if row is None:
        await store.change(name, id)  # raises for an unknown agent or change
        raise NotFound(f"Nothing has been run for {id}.")
    verdict = Verdict.model_validate_json(row.verdict) if row.verdict else None
    return JudgementStarted.model_validate_json(row.started), verdict
