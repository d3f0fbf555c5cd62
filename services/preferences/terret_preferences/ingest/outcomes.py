"""Verified outcomes go on with no user and no text: totals to the proposer, canary scores to the gate."""

from collections.abc import Sequence

from sqlalchemy import func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event
from terret.events.gate import CanaryAnnounced
from terret.events.preferences import CanaryScored, OutcomesCounted
from terret.feedback import Outcome
from terret.model import now
from terret_preferences.interpretation import normalize_name
from terret_preferences.tables import canaries, outcomes, scored
from terret_runtime.database import insert
from terret_runtime.eventlog.transaction import Transaction

MIN_USERS = 3
"""In each total, so that neither a task's name nor its score points at one user."""
STREAM = "outcomes"
NO_TASK = "unnamed"
LIVE_MARK = "/live"
"""Follows `who` in `scored` for a score of the live version. A bare `who` has no score left to give."""
SUMMED = ("tasks", "score", "cost_usd")

UserOutcomes = Sequence[tuple[str, Outcome]]
"""Each with its user's `who`."""


async def report_outcomes(transaction: Transaction, new: UserOutcomes) -> None:
    """Count new outcomes, and tell the proposer and the gate what is ready for them."""
    if not new:
        return
    sql = transaction.sql
    await _add_to_totals(sql, new)
    events = await _take_ready_totals(sql, new) + await _canary_scores(sql, new)
    if events:
        await transaction.append(STREAM, events)


async def track_canary(sql: AsyncConnection, announced: CanaryAnnounced) -> None:
    """Start or stop passing on scores for an agent's canary."""
    current = await sql.scalar(select(canaries.c.change).where(canaries.c.agent == announced.agent))
    is_tracked = current == announced.change
    if announced.running == is_tracked:
        return
    await sql.execute(canaries.delete().where(canaries.c.agent == announced.agent))
    await sql.execute(scored.delete().where(scored.c.agent == announced.agent))
    if announced.running:
        await sql.execute(canaries.insert(), announced.model_dump(include=set(canaries.c.keys())))


def _task_of(outcome: Outcome) -> str:
    return normalize_name(outcome.task) or NO_TASK


async def _add_to_totals(sql: AsyncConnection, new: UserOutcomes) -> None:
    rows = [
        {
            "agent": outcome.agent,
            "task": _task_of(outcome),
            "who": who,
            "tasks": 1,
            "score": outcome.score,
            "cost_usd": outcome.cost_usd or 0,
        }
        for who, outcome in new
    ]
    statement = insert(sql, outcomes)
    added = {name: outcomes.c[name] + statement.excluded[name] for name in SUMMED}
    await sql.execute(statement.on_conflict_do_update(index_elements=outcomes.primary_key, set_=added), rows)


async def _take_ready_totals(sql: AsyncConnection, new: UserOutcomes) -> list[Event]:
    """Remove the totals that enough users have added to, and give them as events."""
    agent_and_task = tuple_(outcomes.c.agent, outcomes.c.task)
    sums = [func.sum(outcomes.c[name]).label(name) for name in SUMMED]
    totals = (
        select(outcomes.c.agent, outcomes.c.task, *sums)
        .where(agent_and_task.in_({(outcome.agent, _task_of(outcome)) for _, outcome in new}))
        .group_by(outcomes.c.agent, outcomes.c.task)
        .having(func.count() >= MIN_USERS)
    )
    ready = (await sql.execute(totals)).all()
    if ready:
        await sql.execute(
            outcomes.delete().where(agent_and_task.in_([(row.agent, row.task) for row in ready]))
        )
    return [
        OutcomesCounted(
            agent=row.agent,
            at=now(),
            task=row.task,
            count=row.tasks,
            score=min(1, row.score / row.tasks),
            cost_usd=row.cost_usd,
        )
        for row in ready
    ]


async def _canary_scores(sql: AsyncConnection, new: UserOutcomes) -> list[Event]:
    """Each user's first outcome with each version, so that a busy user weighs no more than any other.

    A user who has had the canary belongs to it, and no longer counts for the live version. One who had the
    live version first, from an agent that did not know of the canary yet, still counts for the canary.
    """
    running = {row.agent: row for row in await sql.execute(select(canaries))}
    in_canary = [(who, outcome) for who, outcome in new if outcome.agent in running]
    marks = await _marks(sql, in_canary)
    new_marks = []
    events: list[Event] = []
    for who, outcome in in_canary:
        canary = running[outcome.agent]
        if outcome.harness is None or outcome.harness not in (canary.baseline, canary.candidate):
            continue
        mark = who if outcome.harness == canary.candidate else who + LIVE_MARK
        if who in marks or mark in marks:
            continue
        marks.add(mark)
        new_marks.append({"agent": outcome.agent, "who": mark})
        score = CanaryScored(
            agent=outcome.agent, at=now(), change=canary.change, digest=outcome.harness, score=outcome.score
        )
        events.append(score)
    if new_marks:
        await sql.execute(scored.insert(), new_marks)
    return events


async def _marks(sql: AsyncConnection, new: UserOutcomes) -> set[str]:
    """What `scored` holds of these users."""
    if not new:
        return set()
    possible = {(outcome.agent, who + suffix) for who, outcome in new for suffix in ("", LIVE_MARK)}
    found = select(scored.c.who).where(tuple_(scored.c.agent, scored.c.who).in_(possible))
    return set(await sql.scalars(found))
