"""What a reviewer reads before deciding: the diff, the course of the evidence, and what a budget can show."""

import asyncio
import hashlib
import json
from collections import Counter
from typing import NamedTuple

from sqlalchemy import select

from terret import harness
from terret.api.gate.changes import (
    Course,
    Diff,
    Progress,
    Recomputed,
)
from terret.errors import NotFound, Refused
from terret.events.gate import Controls
from terret.model import now
from terret_gate import queries, review, tables
from terret_gate.agent import Agent
from terret_gate.agent.questions import ask
from terret_gate.events import JudgementStarted
from terret_gate.gate import Gate
from terret_gate.runs import Runs, question
from terret_gate.statistics import Budget, Question, Verdict, examine
from terret_gate.views import seen_by
from terret_runtime.web.principals import Principal
from terret_trials.surface.changes import check_change


class Replay(NamedTuple):
    """All that it takes to go through a judgement again.

    A replay never waits, so run it in a thread, or it holds up the whole service.
    """

    question: Question
    runs: Runs
    budget: Budget
    recorded: Verdict


async def diff(gate: Gate, name: str, id: str, caller: Principal) -> Diff:
    change, agent = await queries.whole_change(gate, name, id), await gate.agent(name)
    base, includes, chain = change.parent, [id], [proposal.id for proposal in agent.unreleased]
    if id in chain:
        base, includes = agent.live, chain[: chain.index(id) + 1]
    if change.kind == "pilot":
        return Diff(base=None, includes=includes, diff="")
    if change.controls:
        old, new = [
            await _as_files(gate, one) for one in (change.replaces or agent.controls, change.controls)
        ]
    else:
        old, new = [await gate.files(name, digest or "") for digest in (base, change.digest)]
    text = await asyncio.to_thread(harness.diff, old, new)
    beyond = None if change.controls else await asyncio.to_thread(_beyond_surface, agent, old, new)
    included = []
    if len(includes) > 1:
        async with gate.database.read() as sql:
            unreleased = await review.unreleased_changes(sql, name, agent)
        included = [seen_by(part, caller) for part in unreleased[: len(includes)]]
    return Diff(base=base, includes=includes, included=included, diff=text, beyond_surface=beyond)


async def course(gate: Gate, name: str, id: str) -> Course:
    started, verdict = await _judgement(gate, name, id)
    if verdict:
        return Course(
            runs=verdict.runs, cost_usd=verdict.cost_usd, max_runs=started.max_runs, verdict=verdict
        )
    async with gate.database.read() as sql:
        body = await sql.scalar(select(tables.progress.c.body).filter_by(agent=name, change=id))
    return Course(**dict(Progress.model_validate_json(body or "{}")), max_runs=started.max_runs)


async def recompute(gate: Gate, name: str, id: str) -> Recomputed:
    """Judge again from the stored runs alone. Nothing is run, and nothing is recorded."""
    replay = await prepare_replay(gate, name, id)
    verdict = await asyncio.to_thread(
        asyncio.run, examine(replay.question, replay.runs.replay, replay.budget)
    )
    return Recomputed(same=verdict == replay.recorded, recorded=replay.recorded, recomputed=verdict)


async def prepare_replay(gate: Gate, name: str, id: str) -> Replay:
    started, recorded = await _judgement(gate, name, id)
    if recorded is None:
        raise Refused(f"{id} has no verdict.")
    asked = await question(gate, name, started.asked)
    runs = Runs(gate, name, started.asked, asked)
    await runs.recall()
    return Replay(asked, runs, Budget(started.max_runs, started.max_usd), recorded)


async def next_question(gate: Gate, name: str) -> tuple[Question, Budget]:
    """What a new candidate would be asked now, and what is left for all candidates."""
    agent = await gate.agent(name)
    asked, policy = ask(agent, agent.terms("", "better"), seed=0, at=now()), agent.policy
    runs = policy.max_runs * max(1, policy.attempts - agent.attempts)
    return await question(gate, name, asked), Budget(runs, agent.left_usd)


async def _judgement(gate: Gate, name: str, id: str) -> tuple[JudgementStarted, Verdict | None]:
    async with gate.database.read() as sql:
        row = (await sql.execute(select(tables.judgements).filter_by(agent=name, change=id))).first()
    if row is None:
        await queries.whole_change(gate, name, id)
        raise NotFound(f"Nothing has been run for {id}.")
    verdict = Verdict.model_validate_json(row.verdict) if row.verdict else None
    return JudgementStarted.model_validate_json(row.started), verdict


def _beyond_surface(agent: Agent, old: dict[str, str], new: dict[str, str]) -> str | None:
    try:
        check_change(None, old, new)
    except Refused:
        return None  # unsound, whatever the surface
    try:
        check_change(agent.surface or None, old, new)
    except Refused as objection:
        return str(objection)
    return None


async def _as_files(gate: Gate, controls: Controls) -> dict[str, str]:
    """The controls as text to compare. Of the suite it gives the size, and never a case."""
    runner, cases = await gate.trials.runner(controls.runner), await gate.trials.cases(controls.suite)
    slices = Counter(name for case in cases for name in case.slices)
    documents = {
        "policy": controls.policy,
        "editable": controls.editable,
        "heldout": {"digest": controls.suite, "cases": len(cases), "slices": slices},
        "runner": runner.config.model_dump(mode="json", exclude_defaults=True),
    }
    return {
        **{
            f"{name}.json": json.dumps(value, indent=2, sort_keys=True) + "\n"
            for name, value in documents.items()
        },
        **{f"runner/{path}": _as_text(file.data) for path, file in runner.code.items()},
    }


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"{len(data):,} bytes with the SHA-256 {hashlib.sha256(data).hexdigest()}\n"
