"""The chain's rows, as they are stored. Nothing that is read here is verified, except the head's MAC."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Dialect, LargeBinary, Select, bindparam, cast, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.ledger.entry import NO_BODY, Line, encode
from terret.ledger.verify import Broken
from terret_ledger.chain.head import Head, MacCodec
from terret_ledger.tables import entries, heads
from terret_runtime.database import Database, upsert

PAGE_ROWS = 1_000
PAGE_BYTES = 8 * 2**20
WRONG_HEAD = "The head of the log was changed, or the service's secret is not the one that sealed it."

# Bytes are cast, because SQLite lets an edit change a value's type as well.
_columns = [
    cast(column, LargeBinary).label(column.name) if isinstance(column.type, LargeBinary) else column
    for column in entries.c
]
_position = entries.c.position
_head = select(cast(heads.c.sealed, LargeBinary))
_last_row = select(*_columns).where(_position == select(func.max(_position)).scalar_subquery())
_rows = select(*_columns).where(_position.in_(bindparam("indexes"))).order_by(_position)
_nodes = select(_position, cast(entries.c.nodes, LargeBinary))
_nodes_by_list = _nodes.where(_position.in_(bindparam("indexes")))
_json_indexes = func.json_each(bindparam("indexes")).table_valued("value")
_nodes_by_json = _nodes.where(_position.in_(select(_json_indexes.c.value)))
_erase = (
    entries.update()
    .where(_position == bindparam("index"))
    .values(body=None, salt=None, erased_by=bindparam("record"))
)


class EntryRow(NamedTuple):
    """A row of the table of entries."""

    position: int
    nodes: bytes
    time: str
    type: str
    agent: str | None
    source: str
    sequence: int | None
    tally: int | None
    erases: int | None
    erased_by: int | None
    leaf: bytes
    salt: str | None
    body: bytes | None

    def line(self) -> Line:
        """The entry as it is exported. A value of the wrong type gives a line that does not verify."""
        erased_by = self.erased_by if isinstance(self.erased_by, int | None) else -1
        body = msgspec.Raw(self.body) if self.body else NO_BODY
        return Line(self.leaf.decode(errors="replace"), str(self.salt or ""), body, erased_by)


class ChainStore:
    """Appends, and the reads by key that every append, poll and proof makes.

    A caller that holds a connection passes it, so that it never waits for a second one from the pool.
    """

    def __init__(self, database: Database, head_key: bytes) -> None:
        self.database = database
        self._head_codec = MacCodec(head_key, Head)

    async def head(self, sql: AsyncConnection | None = None) -> Head:
        """The committed head."""
        rows = await self._look_up(sql, _head)
        if not rows:
            return Head()
        [(stored,)] = rows
        head = self._head_codec.decode(stored or b"")
        if head is None:
            raise Broken(None, WRONG_HEAD)
        return head

    async def last_row(self, sql: AsyncConnection | None = None) -> EntryRow | None:
        """The committed row with the highest index."""
        rows = await self._look_up(sql, _last_row)
        return EntryRow(*rows[0]) if rows else None

    async def nodes(self, indexes: list[int], sql: AsyncConnection | None = None) -> dict[int, bytes]:
        """The tree's hashes that are stored with these entries."""
        if not indexes:
            return {}
        if self.database.embedded:  # `look_up` compiles a query once, so the list must be one parameter
            rows = await self._look_up(sql, _nodes_by_json, {"indexes": encode(indexes).decode()})
        else:
            rows = await self._look_up(sql, _nodes_by_list, {"indexes": indexes})
        return {index: nodes for index, nodes in rows}  # noqa: C416

    async def append(
        self, sql: AsyncConnection, rows: list[EntryRow], erasures: Mapping[int, int], head: Head
    ) -> None:
        """Insert the rows, remove the erased bodies and move the head."""
        if rows:
            await sql.exec_driver_sql(_insert_statement(sql.dialect), rows)
        if erasures:
            await sql.execute(_erase, [{"index": index, "record": by} for index, by in erasures.items()])
        if head.size:
            await upsert(sql, heads, [{"id": 1, "sealed": self._head_codec.encode(head)}])

    async def _look_up(
        self,
        sql: AsyncConnection | None,
        query: Select[*tuple[Any, ...]],
        values: Mapping[str, object] | None = None,
    ) -> Sequence[Sequence[Any]]:
        if sql is None or self.database.embedded:
            return await self.database.look_up(query, values)
        return (await sql.execute(query, values)).all()


async def read_rows(sql: AsyncConnection, indexes: Collection[int]) -> list[EntryRow]:
    """The rows at these indexes, in order."""
    rows = await sql.execute(_rows, {"indexes": list(indexes)})
    return [EntryRow(*row) for row in rows]


async def read_page(
    sql: AsyncConnection, order: ColumnElement[int], *where: ColumnElement[bool], limit: int = PAGE_ROWS
) -> list[EntryRow]:
    """The first rows that match, and fewer where their bodies are large."""
    sizes = select(order, func.length(entries.c.body)).where(*where).order_by(order).limit(limit)
    keys = []
    total_bytes = 0
    for key, size in (await sql.execute(sizes)).all():
        if total_bytes >= PAGE_BYTES:
            break
        keys.append(key)
        total_bytes += size or 0
    if not keys:
        return []
    page = select(*_columns).where(*where, order.between(keys[0], keys[-1])).order_by(order)
    return [EntryRow(*row) for row in (await sql.execute(page)).all()]


async def read_all(database: Database, size: int, start: int = 0) -> AsyncIterator[list[EntryRow]]:
    """The rows from `start` up to `size`, in pages. No connection is held between two."""
    after = start - 1
    while True:
        async with database.read() as sql:
            rows = await read_page(sql, _position, _position > after, _position < size)
        if not rows:
            return
        yield rows
        after = rows[-1].position


@cache
def _insert_statement(dialect: Dialect) -> str:
    """The INSERT in the driver's own words. SQLAlchemy's work on each row would double an append's cost."""
    return str(entries.insert().compile(dialect=dialect))
