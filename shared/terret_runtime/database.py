"""One service's database: SQLite when embedded, PostgreSQL in production. Their differences end here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from sqlalchemy import Insert, Table, event, exc, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from terret.errors import DatabaseDown, Invalid
from terret_runtime.tables import service_state

PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON")
WRITER_LOCK, LEADER_LOCK = 0x7E44E701, 0x7E44E702
SILENCE = "30s"
"""How long a replica may hold a lock and say nothing, before PostgreSQL ends its session."""

_leader_token = select(service_state.c.value).where(service_state.c.name == "leader")


class Deposed(DatabaseDown):
    """Another replica has become the leader, so this one's leader tasks may write nothing."""


class Database:
    def __init__(self, url: str) -> None:
        scheme, _, place = url.partition("://")
        if scheme not in ("sqlite", "postgresql", "postgres"):
            raise Invalid("The database URL must begin with sqlite:// or postgresql://.")
        self.embedded = scheme == "sqlite"
        self.engine = create_async_engine(
            f"sqlite+aiosqlite://{place}" if self.embedded else "postgresql+asyncpg://",
            # asyncpg reads the URL itself, so libpq's options work: sslmode, sslrootcert, several hosts.
            connect_args={"isolation_level": None, "timeout": 60, "check_same_thread": False}
            if self.embedded
            else {"dsn": url, "timeout": 10},
            hide_parameters=True,  # or an error would carry held-out or personal text into the logs
        )
        self._turn = asyncio.Lock()
        self._fencing_token: ContextVar[int | None] = ContextVar("fencing_token", default=None)
        """Set in the leader's tasks, and in every task that they start."""
        if self.embedded:
            event.listen(self.engine.sync_engine, "connect", _spare_hops)
            event.listen(self.engine.sync_engine, "connect", _set_pragmas)

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A connection. An outage is raised as `DatabaseDown`."""
        try:
            sql = await self.engine.connect()
        except Exception as error:  # while connecting, drivers raise their own errors, unwrapped
            raise DatabaseDown(f"The database cannot be reached: {type(error).__name__}.") from error
        try:
            try:
                yield sql
            finally:
                await asyncio.shield(sql.close())
        except exc.DBAPIError as error:
            if error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError):
                raise DatabaseDown(f"The database failed: {error.orig}") from error
            raise
        except ConnectionError as error:
            raise DatabaseDown("The connection to the database was lost.") from error

    @asynccontextmanager
    async def write(self, *, alone: bool = True) -> AsyncIterator[AsyncConnection]:
        """A transaction. Those that are `alone` take turns across all replicas, so each sees all before it.

        They do not nest: pass the connection down.
        """
        async with self._turn if alone or self.embedded else nullcontext(), self.read() as sql:
            if self.embedded:
                await sql.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                lock = f", pg_advisory_xact_lock({WRITER_LOCK})" if alone else ""
                limit = f"set_config('idle_in_transaction_session_timeout', '{SILENCE}', true)"
                await sql.exec_driver_sql(f"SELECT {limit}{lock}")
                await self._check_fencing_token(sql)
            yield sql
            await sql.commit()

    async def lead(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Do `work` once this replica is the only one to, and stop it if that may no longer hold."""
        if self.embedded:
            return await work()
        async with self.read() as sql:
            try:
                await sql.execution_options(isolation_level="AUTOCOMMIT")
                # A leader that stops answering loses its session, and so the lock.
                await sql.exec_driver_sql(f"SET idle_session_timeout = '{SILENCE}'")
                while not (await sql.exec_driver_sql(f"SELECT pg_try_advisory_lock({LEADER_LOCK})")).scalar():  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
                await _while_connected(sql, partial(self._work_fenced, work))
            finally:
                await sql.invalidate()  # the lock ends with the session, which must not return to the pool

    async def close(self) -> None:
        await self.engine.dispose()

    async def _work_fenced(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Take the next fencing token, which ends the last leader's right to write, and do the work."""
        async with self.write() as sql:
            token = (await sql.scalar(_leader_token) or 0) + 1
            await upsert(sql, service_state, [{"name": "leader", "value": token}])
        self._fencing_token.set(token)
        await work()

    async def _check_fencing_token(self, sql: AsyncConnection) -> None:
        """The shared row lock makes the next leader wait until this transaction has ended."""
        token = self._fencing_token.get()
        if token is not None and token != await sql.scalar(_leader_token.with_for_update(read=True)):
            raise Deposed("Another replica has become the leader.")


def insert(sql: AsyncConnection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if sql.dialect.name == "sqlite" else postgresql.insert(table)


async def upsert(sql: AsyncConnection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows, or set their given columns where the primary key is taken."""
    if rows:
        await sql.execute(_upsert(sql.dialect.name, table, tuple(rows[0])), rows)


@cache
def _upsert(dialect: str, table: Table, names: tuple[str, ...]) -> Insert:
    statement = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    values = {name: statement.excluded[name] for name in names}
    return statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)


async def _while_connected(sql: AsyncConnection, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=2))[0]:
            await asyncio.wait_for(sql.exec_driver_sql("SELECT 1"), 10)
        working.result()
    finally:
        working.cancel()
        await asyncio.wait([working])


def _spare_hops(connection: Any, _: object) -> None:
    """aiosqlite goes to its thread even to open or close a cursor, which is half the cost of a statement."""
    driver = connection.driver_connection
    in_thread, unfinished = driver._execute, 0

    async def execute(call: Any, *args: Any, **options: Any) -> Any:
        nonlocal unfinished
        name = getattr(call, "__qualname__", "")
        idle = name == "Connection.rollback" and not driver.in_transaction
        if not unfinished and (idle or name in ("Connection.cursor", "Cursor.close")):
            return call()
        unfinished += 1  # for good if it is cancelled, since the thread may still be at it
        try:
            result = await in_thread(call, *args, **options)
        except Exception:
            unfinished -= 1
            raise
        unfinished -= 1
        return result

    driver._execute = execute


def _set_pragmas(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    for pragma in PRAGMAS:
        cursor.execute(f"PRAGMA {pragma}")
