"""Step 4: interpreted feedback changes profiles, totals of outcomes and habits with skills, in one commit."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret import feedback as wire
from terret.errors import TerretError
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.ingest import outcomes
from terret_preferences.ingest.commands import commands_for
from terret_preferences.ingest.interpret import FailedFeedback, InterpretedFeedback, is_pending
from terret_preferences.ingest.parking import PARKED, dead_letter, park_feedback
from terret_preferences.profiles.batch import open_profiles
from terret_preferences.skills.service import SkillService
from terret_preferences.tables import feedback
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.parked import reason_to_park

NOT_THE_USERS_DOING = ("nothing", "outcome", "skill", PARKED)
"""The readings that "scratch that" looks past."""


async def apply_feedback(
    transaction: Transaction, batch: Sequence[InterpretedFeedback], miner: MinerSettings, skills: SkillService
) -> None:
    """Apply each piece of feedback exactly once, and park any that its user's profile refuses."""
    sql = transaction.sql
    pending = await _still_pending(sql, [item.id for item in batch])
    batch = [item for item in batch if item.id in pending]
    if not batch:
        return
    readings = [{"row": item.id, "reading": item.label} for item in batch]
    await sql.execute(feedback.update().where(feedback.c.id == bindparam("row")), readings)
    await _change_profiles(transaction, batch, miner)
    verified = [(item.who, item.data) for item in batch if isinstance(item.data, wire.Outcome)]
    await outcomes.report_outcomes(transaction, verified)
    rewards = [(item.who, item.data) for item in batch if isinstance(item.data, wire.Skill)]
    await skills.learn(sql, rewards)


async def park_failures(sql: AsyncConnection, failures: Sequence[FailedFeedback]) -> None:
    """Park pending feedback that could not be read or applied."""
    pending = await _still_pending(sql, [failure.id for failure in failures])
    letters = [
        dead_letter(failure.id, failure.agent, failure.reason)
        for failure in failures
        if failure.id in pending
    ]
    await park_feedback(sql, letters)


async def _still_pending(sql: AsyncConnection, ids: Sequence[int]) -> set[int]:
    """Those of these ids that are still pending.

    While feedback was being read, its user may have been erased, or another replica have applied it.
    """
    return set(await sql.scalars(select(feedback.c.id).where(is_pending, feedback.c.id.in_(ids))))


async def _change_profiles(
    transaction: Transaction, batch: Sequence[InterpretedFeedback], miner: MinerSettings
) -> None:
    refused = []
    async with open_profiles(transaction, {item.who for item in batch}) as profiles:
        for item in batch:
            await asyncio.sleep(0)  # let requests be served meanwhile
            previous = await _previous_feedback(transaction.sql, item)
            try:
                for command in commands_for(item, miner, previous):
                    profiles.handle(item.who, command)
            except TerretError as error:
                refused.append(dead_letter(item.id, item.data.agent, reason_to_park(error)))
    await park_feedback(transaction.sql, refused)


async def _previous_feedback(sql: AsyncConnection, item: InterpretedFeedback) -> int | None:
    """The last thing that the user did, if this feedback takes something back without naming it."""
    if all(signal.aspect for signal in item.reading.signals):
        return None
    latest = select(func.max(feedback.c.id)).where(
        feedback.c.who == item.who, feedback.c.id < item.id, feedback.c.reading.not_in(NOT_THE_USERS_DOING)
    )
    previous: int | None = await sql.scalar(latest)
    return previous
