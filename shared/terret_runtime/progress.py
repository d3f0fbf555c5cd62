"""How far long work has come. It is kept in the database, so that any replica can answer for the leader."""

from typing import Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_runtime.database import Database, upsert
from terret_runtime.tables import task_progress

Report = TypeVar("Report", bound=BaseModel)


class ProgressStore(Generic[Report]):
    """The latest report on each piece of a service's long work, by a key of the service's choice."""

    def __init__(self, database: Database, report_type: type[Report]) -> None:
        self._database = database
        self._report_type = report_type

    async def get(self, key: str) -> Report | None:
        """The latest report under a key."""
        async with self._database.read() as sql:
            body = await sql.scalar(select(task_progress.c.report).filter_by(key=key))
        return None if body is None else self._parse(body)

    async def all(self) -> dict[str, Report]:
        """Every report, by its key."""
        async with self._database.read() as sql:
            rows = await sql.execute(select(task_progress))
        return {row.key: self._parse(row.report) for row in rows}

    async def put(self, key: str, report: Report) -> None:
        """Replace the report under a key, in a transaction of its own."""
        async with self._database.write(alone=False) as sql:
            await upsert(sql, task_progress, [{"key": key, "report": report.model_dump_json()}])

    async def delete(self, sql: AsyncConnection, key: str) -> None:
        """Remove a report, in the transaction that ends its work."""
        await sql.execute(task_progress.delete().filter_by(key=key))

    def _parse(self, body: str) -> Report:
        return self._report_type.model_validate_json(body, extra="ignore")
