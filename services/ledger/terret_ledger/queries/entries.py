"""Finds entries of the log."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.ledger import ChainHealth, EntryPage, ListedEntry
from terret.errors import Invalid
from terret.events import TYPES
from terret.ledger.entry import UNTALLIED
from terret.ledger.pack import Scope
from terret_ledger.chain import store
from terret_ledger.chain.head import Head
from terret_ledger.chain.reader import Entry
from terret_ledger.chain.store import EntryRow
from terret_ledger.chain.view import Chain
from terret_ledger.domain.records import RECORD_TYPES
from terret_ledger.tables import entries
from terret_runtime.tables import among_agents


def health(chain: Chain) -> ChainHealth:
    """Whether any check so far has found the chain broken, and where."""
    entry = chain.alarm.entry if chain.alarm else None
    return ChainHealth(ok=not chain.alarm, size=chain.head.size, entry=entry, error=alarm_text(chain))


def alarm_text(chain: Chain) -> str | None:
    """Why the chain is broken, if it is."""
    return str(chain.alarm) if chain.alarm else None


async def list_entries(
    chain: Chain,
    scope: Scope,
    type: str | None = None,
    actor: str | None = None,
    proposal: str | None = None,
    preferences: bool = False,
    after: int = -1,
    limit: int = 100,
) -> EntryPage:
    """A page of entries. Those of the preferences service only if `preferences` or the type asks for them."""
    head = await chain.refresh()
    types = _types_matching(type) if type else set()
    with_preferences = preferences or any(f".{UNTALLIED}." in name for name in types)

    async with chain.database.read() as sql:
        if with_preferences and not (actor or proposal):
            rows = await _search_table(sql, head, scope, types, after, limit + 1)
            has_more = len(rows) > limit or sum(len(row.body or b"") for row in rows) >= store.PAGE_BYTES
        else:
            summaries = chain.catalog.search(scope, after, types, actor, proposal, limit + 1)
            rows = await chain.reader.first_rows(sql, [summary.entry for summary in summaries[:limit]])
            has_more = len(summaries) > len(rows)
        verified, alarm = await chain.reader.verify_rows(sql, chain.head, rows[:limit])
    last = verified[-1].leaf.index if has_more and verified and not alarm else None
    listed = [listed_entry(entry) for entry in verified if scope.has(entry.leaf.agent, entry.leaf.time)]
    return EntryPage(next=last, alarm=alarm_text(chain), entries=listed)


async def find_event(chain: Chain, source: str, sequence: int) -> Entry | None:
    """The newest governance entry that records this event of a feed."""
    head = await chain.refresh()
    query = (
        select(entries.c.position)
        .where(entries.c.tally <= head.tally)
        .filter_by(source=source, sequence=sequence)
        .order_by(entries.c.tally.desc())
        .limit(1)
    )
    async with chain.database.read() as sql:
        index = await sql.scalar(query)
    if index is None:
        return None
    entry = await chain.reader.read_one(head, index)
    # The columns may have been changed. Only the leaf is proven.
    return entry if (entry.leaf.source, entry.leaf.sequence) == (source, sequence) else None


def listed_entry(entry: Entry) -> ListedEntry:
    """An entry as the API shows it."""
    leaf = entry.leaf
    return ListedEntry(
        index=leaf.index,
        time=leaf.time,
        type=leaf.type,
        agent=leaf.agent,
        source=leaf.source,
        body=entry.body(),
        erased_by=entry.line.erased_by,
    )


async def _search_table(
    sql: AsyncConnection, head: Head, scope: Scope, types: set[str], after: int, limit: int
) -> list[EntryRow]:
    index = entries.c.position
    conditions = [index > after, index < head.size]
    if scope.since:
        conditions.append(index >= await _first_at(sql, head, scope.since))
    if scope.until:
        conditions.append(index < await _first_at(sql, head, scope.until))
    conditions.append(among_agents(entries.c.agent, scope.agent))
    if types:
        conditions.append(entries.c.type.in_(types))
    return await store.read_page(sql, index, *conditions, limit=limit)


async def _first_at(sql: AsyncConnection, head: Head, time: str) -> int:
    columns = entries.c
    query = select(columns.position).where(columns.time >= time).order_by(columns.time, columns.position)
    index: int | None = await sql.scalar(query.limit(1))
    return head.size if index is None else index


def _types_matching(words: str) -> set[str]:
    """The types that are these words or have them as dotted parts, as in `released` or `gate.proposal`."""
    known = set(RECORD_TYPES)
    for kind in TYPES.values():
        if kind.reader == "ledger":
            newest = int(kind.type.removeprefix(f"{kind.subject}.v"))
            known.update(f"{kind.subject}.v{version}" for version in range(1, newest + 1))
    if matching := {name for name in known if f".{words}." in f".{name}."}:
        return matching
    short_names = sorted({".".join(name.split(".")[2:-1]) for name in known})
    raise Invalid(f"No entry has the type {words!r}. The types are {', '.join(short_names)}.")
