"""Profiles and counts of holders are saved with their events. This makes them again from the events alone."""

from collections import Counter
from collections.abc import AsyncIterator
from functools import reduce
from itertools import groupby

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event, parse_event
from terret_preferences import sharing
from terret_preferences.profile import evolve
from terret_preferences.tables import holders, users
from terret_preferences.users import NOBODY, encode
from terret_runtime.eventlog.log import EventLog
from terret_runtime.tables import events

_page = select(users.c.who).where(users.c.who > bindparam("after")).order_by(users.c.who).limit(100)
_streams = (
    select(events.c.stream, events.c.type, events.c.data)
    .where(events.c.stream.in_(bindparam("whos")))
    .order_by(events.c.stream, events.c.version)
)
_save = users.update().where(users.c.who == bindparam("stream"))


async def histories(sql: AsyncConnection, agent: str | None = None) -> AsyncIterator[dict[str, list[Event]]]:
    """Each user's events by their `who`, a page of users at a time."""
    page, after = _page.where(users.c.agent == agent) if agent else _page, ""
    while whos := (await sql.scalars(page, {"after": after})).all():
        rows, after = await sql.execute(_streams, {"whos": whos}), whos[-1]
        yield {
            who: [parse_event(row.type, row.data) for row in theirs]
            for who, theirs in groupby(rows, lambda row: row.stream)
        }


async def rebuild(log: EventLog) -> int:
    """Returns how many events that took."""
    replayed, counts = 0, Counter[sharing.Holding]()
    async with log.transaction() as transaction:
        async for page in histories(sql := transaction.sql):
            rows = []
            for who, history in page.items():
                profile = reduce(evolve, history, NOBODY)
                counts.update(sharing.holdings(history[0].agent, profile))
                rows.append({"stream": who, "version": len(history), "profile": encode(profile)})
                replayed += len(history)
            if rows:
                await sql.execute(_save, rows)
        await sql.execute(holders.delete())
        await sharing.count(sql, counts)
    return replayed
