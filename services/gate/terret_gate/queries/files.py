"""Telling the files that the gate has recorded from work that exists only on someone's disk."""

import asyncio
import hashlib
from collections import defaultdict

import msgspec
from sqlalchemy import select

from terret_gate import tables
from terret_gate.store import GateStore

VERSIONS_AT_ONCE = 20


async def retired_files(store: GateStore, name: str) -> dict[str, list[str]]:
    """The paths that were once served and that live lacks, with the SHA-256 of each text that they had."""
    agent = await store.agent(name)
    live = await store.files(name, agent.live)
    retired = defaultdict(list)
    for path, sha256 in await _served_files(store, name):
        if path not in live:
            retired[path].append(sha256)
    return retired


async def unrecorded_files(store: GateStore, name: str, hashes: dict[str, str]) -> list[str]:
    """The paths whose text no version, released or only proposed, has had."""
    await store.agent(name)  # raises for an unknown agent
    never_served = dict(hashes.items() - await _served_files(store, name))
    return sorted(await _never_proposed(store, name, never_served))


async def _served_files(store: GateStore, name: str) -> list[tuple[str, str]]:
    query = select(tables.shipped.c.path, tables.shipped.c.sha256).filter_by(agent=name)
    async with store.database.read() as sql:
        return [(row.path, row.sha256) for row in await sql.execute(query)]


async def _never_proposed(store: GateStore, agent: str, hashes: dict[str, str]) -> dict[str, str]:
    """Reads every version if it must, a few at a time so that memory stays bounded."""
    versions = tables.versions
    query = select(versions).filter_by(agent=agent).order_by(versions.c.digest).limit(VERSIONS_AT_ONCE)
    after = ""
    while hashes:
        async with store.database.read() as sql:
            rows = (await sql.execute(query.where(versions.c.digest > after))).all()
        if not rows:
            break
        hashes = await asyncio.to_thread(_absent_from, [row.files for row in rows], hashes)
        after = rows[-1].digest
    return hashes


def _absent_from(versions: list[bytes], hashes: dict[str, str]) -> dict[str, str]:
    found: set[tuple[str, str]] = set()
    for version in versions:
        files = msgspec.json.decode(version, type=dict[str, str])
        for path in files.keys() & hashes.keys():
            found.add((path, hashlib.sha256(files[path].encode()).hexdigest()))
    return dict(hashes.items() - found)
