"""Telling the files that the gate has recorded from work that exists only on someone's disk."""

import asyncio
import hashlib

import msgspec
from fastapi import APIRouter
from sqlalchemy import select

from terret.api.gate.agents import (
    FileHashes,
)
from terret_gate import tables
from terret_gate.api.parts import HARNESS_BYTES, PREFIX, Name
from terret_gate.gate import Gate
from terret_runtime.web.auth import Anyone

VERSIONS_AT_ONCE = 20


def router(gate: Gate) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["agents"])

    @routes.post("/files/unrecorded", max_body_size=HARNESS_BYTES)
    async def unrecorded_files(agent: Name, body: FileHashes, _: Anyone) -> list[str]:
        """The paths whose text no version, released or only proposed, has had. Nothing is recorded."""
        await gate.agent(agent)
        unserved = await _never_served(gate, agent, body.files)
        return sorted(await _never_proposed(gate, agent, unserved))

    return routes


async def _never_served(gate: Gate, agent: str, hashes: dict[str, str]) -> dict[str, str]:
    query = select(tables.shipped.c.path, tables.shipped.c.sha256).filter_by(agent=agent)
    async with gate.database.read() as sql:
        served = {(row.path, row.sha256) for row in await sql.execute(query)}
    return dict(hashes.items() - served)


async def _never_proposed(gate: Gate, agent: str, hashes: dict[str, str]) -> dict[str, str]:
    """Reads every version if it must, a few at a time so that memory stays bounded."""
    versions = tables.versions
    query = select(versions).filter_by(agent=agent).order_by(versions.c.digest).limit(VERSIONS_AT_ONCE)
    after = ""
    while hashes:
        async with gate.database.read() as sql:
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
