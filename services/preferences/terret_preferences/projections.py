"""What is worked out from users' events: each profile's snapshot, and how many users hold each preference.

Both are saved with the events. `rebuild` makes them again from the events alone.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.events import Event, parse_event
from terret_preferences.domain import PROFILE
from terret_preferences.domain.sharing import Holding, holdings
from terret_preferences.tables import holders, users
from terret_runtime.database import insert
from terret_runtime.eventlog.log import EventLog
from terret_runtime.eventlog.snapshots import VersionedState, write_snapshots
from terret_runtime.tables import events, snapshots

USERS_PER_PAGE = 100


async def count_holders(sql: AsyncConnection, changes: Mapping[Holding, int]) -> None:
    """Add to the number of users who hold each preference, or take from it."""
    rows = [holding._asdict() | {"users": change} for holding, change in changes.items() if change]
    if not rows:
        return
    statement = insert(sql, holders)
    added = {"users": holders.c.users + statement.excluded.users}
    await sql.execute(statement.on_conflict_do_update(index_elements=holders.primary_key, set_=added), rows)
    if min(changes.values()) < 0:  # a task's name may be its last holder's own words
        await sql.execute(holders.delete().where(holders.c.users <= 0))


async def histories(sql: AsyncConnection, agent: str | None = None) -> AsyncIterator[dict[str, list[Event]]]:
    """Each user's events by their `who`, a page of users at a time."""
    page = select(users.c.who).order_by(users.c.who).limit(USERS_PER_PAGE)
    if agent:
        page = page.where(users.c.agent == agent)
    after = ""
    while whos := (await sql.scalars(page.where(users.c.who > after))).all():
        theirs = select(events).where(events.c.stream.in_(whos)).order_by(events.c.stream, events.c.version)
        found = defaultdict(list)
        for row in await sql.execute(theirs):
            found[row.stream].append(parse_event(row.type, row.data))
        yield found
        after = whos[-1]


async def rebuild(log: EventLog) -> int:
    """Make the snapshots and the counts again, in one transaction. Returns how many events that took."""
    replayed = 0
    counts: Counter[Holding] = Counter()
    async with log.transaction() as transaction:
        sql = transaction.sql
        await sql.execute(snapshots.delete())
        await sql.execute(holders.delete())
        async for page in histories(sql):
            profiles = {}
            for who, history in page.items():
                profile = PROFILE.fold(PROFILE.initial, history)
                profiles[who] = VersionedState(profile, len(history))
                counts.update(holdings(history[0].agent, profile))
                replayed += len(history)
            await write_snapshots(sql, PROFILE, profiles)
        await count_holders(sql, counts)
    return replayed
