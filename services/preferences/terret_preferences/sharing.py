"""Preferences that so many users hold that the proposer may offer them for the shared harness."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event
from terret.events.preferences import PreferenceShared
from terret.model import now
from terret_preferences.profile import Profile
from terret_preferences.reading import ASPECTS
from terret_preferences.tables import holders
from terret_runtime.database import insert
from terret_runtime.eventlog.decider import Decider
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.telemetry import span

MIN_USERS = 20


class Holding(NamedTuple):
    agent: str
    aspect: str
    task: str
    value: str


Told = Mapping[tuple[str, str | None], str]
"""For each aspect and task, the value that the proposer last heard of."""


def _decide(told: Told, shared: PreferenceShared) -> list[Event]:
    return [] if told.get((shared.aspect, shared.task)) == shared.value else [shared]


def _evolve(told: Told, event: Event) -> Told:
    assert isinstance(event, PreferenceShared)
    return {**told, (event.aspect, event.task): event.value}


SHARING = Decider[Told, PreferenceShared]({}, _decide, _evolve)


def holdings(agent: str, profile: Profile) -> set[Holding]:
    """Never `other`, which has no value, and never what holds in one setting only."""
    return {
        Holding(agent, one.aspect, one.scope.task or "", one.value)
        for one in profile.in_force
        if one.value and one.scope.setting is None
    }


async def count(sql: AsyncConnection, changes: Mapping[Holding, int]) -> None:
    if not (rows := [holding._asdict() | {"users": by} for holding, by in changes.items() if by]):
        return
    statement = insert(sql, holders)
    added = {"users": holders.c.users + statement.excluded.users}
    await sql.execute(statement.on_conflict_do_update(index_elements=holders.primary_key, set_=added), rows)
    if min(changes.values()) < 0:  # a task's name may be its last holder's own words
        await sql.execute(holders.delete().where(holders.c.users <= 0))


async def recount(transaction: Transaction, changes: Mapping[Holding, int]) -> None:
    """Count, and share each value that has enough holders and more than any other value in its scope."""
    await count(transaction.sql, changes)
    if not (touched := {holding[:3] for holding, by in changes.items() if by}):
        return
    scope = tuple_(holders.c.agent, holders.c.aspect, holders.c.task)
    enough = select(holders).where(scope.in_(touched), holders.c.users >= MIN_USERS)
    rows = (await transaction.sql.execute(enough)).all()
    commands = [
        (
            f"shared {row.agent}",
            PreferenceShared(
                agent=row.agent, at=now(), aspect=row.aspect, value=row.value, task=row.task or None,
                instruction=ASPECTS[row.aspect].values[row.value].instruction, users=row.users,
            ),
        )
        for row in rows
        if all(row.users > other.users for other in rows if other is not row and other[:3] == row[:3])
    ]  # fmt: skip
    if commands:
        with span("share"):  # a proposal that offers it joins this trace
            for stream, command in commands:
                await transaction.handle(SHARING, stream, command)
