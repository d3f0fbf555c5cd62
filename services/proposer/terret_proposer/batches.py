"""Makes a campaign's batches of dev runs, and counts the runs that were started and never reported."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import select

from terret.errors import Invalid, Unavailable
from terret_proposer.report import Plan
from terret_proposer.tables import batches
from terret_runtime.database import Database, upsert
from terret_trials.queue.store import Trials
from terret_trials.runs import Run, RunRequest


class BatchState(NamedTuple):
    cut_off: int = 0
    finished: bool = False


class BatchLog:
    """A batch is stored as wholly cut off before it starts, and corrected afterwards.

    So the count survives a process that is killed. It never changes once the batch has finished, which lets a
    campaign that is played again make the same choices.
    """

    def __init__(self, database: Database, trials: Trials, plan: Plan) -> None:
        self._database = database
        self._trials = trials
        self._plan = plan
        self._states: dict[str, BatchState] = {}

    async def load(self) -> None:
        async with self._database.read() as sql:
            rows = await sql.execute(select(batches).where(batches.c.campaign == self._plan.campaign))
            self._states = {row.first_run: BatchState(row.cut_off, row.finished) for row in rows}

    def cut_off(self, asks: Sequence[RunRequest]) -> int:
        return self._state(asks).cut_off

    async def run(self, asks: Sequence[RunRequest]) -> Sequence[Run]:
        before = self._state(asks)
        if before.finished:
            return await self._trials.run(self._plan.setup, asks)
        await self._store(asks, BatchState(before.cut_off + len(asks)))
        counts = [before.cut_off]
        try:
            runs = await self._trials.run(self._plan.setup, asks, counts.append)
        except (Invalid, Unavailable):
            await self._store(asks, BatchState(sum(counts)))
            raise
        await self._store(asks, BatchState(sum(counts), finished=True))
        return runs

    def _state(self, asks: Sequence[RunRequest]) -> BatchState:
        return self._states.get(_name(asks), BatchState())

    async def _store(self, asks: Sequence[RunRequest], state: BatchState) -> None:
        row = {"campaign": self._plan.campaign, "first_run": _name(asks), **state._asdict()}
        async with self._database.write(alone=False) as sql:
            await upsert(sql, batches, [row])
        self._states[_name(asks)] = state


def _name(asks: Sequence[RunRequest]) -> str:
    """A campaign asks for each run once, so a batch is known by its first. A case's id may hold any text."""
    return sha256(repr(tuple(asks[0])).encode()).hexdigest()[:32]
