"""Verified outcomes go on with no user and no text: totals to the proposer, canary scores to the gate."""

from collections.abc import Sequence

from sqlalchemy import func, select, tuple_

from terret.events import Event
from terret.events.preferences import CanaryScored, OutcomesCounted
from terret.feedback import Outcome
from terret.model import now
from terret_preferences.reading import key
from terret_preferences.tables import canaries, outcomes, scored
from terret_runtime.database import insert
from terret_runtime.eventlog.transaction import Transaction

MIN_USERS = 3
"""In each total, so that neither a task's name nor its score points at one user."""
STREAM, NO_TASK = "outcomes", "unnamed"
LIVE_MARK = "/live"
"""Follows `who` in `scored` for a score of the live version. A bare `who` has no score left to give."""


async def pass_on(transaction: Transaction, new: Sequence[tuple[str, Outcome]]) -> None:
    if new and (told := [*await _totals(transaction, new), *await _canary_scores(transaction, new)]):
        await transaction.append(STREAM, told)


async def _totals(transaction: Transaction, new: Sequence[tuple[str, Outcome]]) -> list[Event]:
    sql, sums = transaction.sql, ("tasks", "score", "cost_usd")
    rows = [
        {
            "agent": one.agent, "task": key(one.task) or NO_TASK, "who": who,
            "tasks": 1, "score": one.score, "cost_usd": one.cost_usd or 0,
        }
        for who, one in new
    ]  # fmt: skip
    statement = insert(sql, outcomes)
    added = {name: outcomes.c[name] + statement.excluded[name] for name in sums}
    await sql.execute(statement.on_conflict_do_update(index_elements=outcomes.primary_key, set_=added), rows)

    kind = (outcomes.c.agent, outcomes.c.task)
    ready = (
        await sql.execute(
            select(*kind, *(func.sum(outcomes.c[name]) for name in sums))
            .where(tuple_(*kind).in_({(row["agent"], row["task"]) for row in rows}))
            .group_by(*kind)
            .having(func.count() >= MIN_USERS)
        )
    ).all()
    if ready:
        await sql.execute(outcomes.delete().where(tuple_(*kind).in_([row[:2] for row in ready])))
    return [
        OutcomesCounted(
            agent=agent, at=now(), task=task, count=tasks, score=min(1, score / tasks), cost_usd=cost
        )
        for agent, task, tasks, score, cost in ready
    ]


async def _canary_scores(transaction: Transaction, new: Sequence[tuple[str, Outcome]]) -> list[Event]:
    """Each user's first outcome with each version, so that a busy user weighs no more than any other.

    A user who has had the canary belongs to it, and no longer counts for the live version. One who had the
    live version first, from an agent that did not know of the canary yet, still counts for the canary.
    """
    sql = transaction.sql
    running = {row.agent: row for row in await sql.execute(select(canaries))}
    relevant = [
        (who, outcome)
        for who, outcome in new
        if (canary := running.get(outcome.agent)) and outcome.harness in (canary.baseline, canary.candidate)
    ]
    if not relevant:
        return []
    marks = {(outcome.agent, who + suffix) for who, outcome in relevant for suffix in ("", LIVE_MARK)}
    known = set(await sql.scalars(select(scored.c.who).where(tuple_(*scored.c).in_(marks))))
    first: dict[str, Outcome] = {}
    for who, outcome in relevant:
        mark = who if outcome.harness == running[outcome.agent].candidate else who + LIVE_MARK
        if who not in known and mark not in known:
            known.add(mark)
            first[mark] = outcome
    if first:
        rows = [{"agent": outcome.agent, "who": mark} for mark, outcome in first.items()]
        await sql.execute(scored.insert(), rows)
    return [
        CanaryScored(
            agent=outcome.agent,
            at=now(),
            change=running[outcome.agent].change,
            digest=str(outcome.harness),
            score=outcome.score,
        )
        for outcome in first.values()
    ]
