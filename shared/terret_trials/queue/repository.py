"""Reads and writes the trial tables, for a service and its workers alike."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import msgspec
from cachetools import LRUCache
from pydantic import TypeAdapter
from sqlalchemy import bindparam, select

from terret.errors import NotFound
from terret_runtime.database import Database, insert
from terret_trials.queue.tables import documents, runs
from terret_trials.runners.snapshot import Runner
from terret_trials.runs import Setup
from terret_trials.suites.cases import Case

T = TypeVar("T")
Key = tuple[str, int, int]
"""A run within a setup: the harness's digest, the case's position in the suite, and the trial."""

CACHE_BYTES = 64 * 2**20
LOOKUP_SIZE = 5_000

_among = select(runs.c.series, runs.c.position, runs.c.trial, runs.c.body).where(
    *(runs.c[name].in_(bindparam(name, expanding=True)) for name in ("series", "trial", "position"))
)


class StoredSuite:
    def __init__(self, body: bytes) -> None:
        self.all = tuple(TypeAdapter(list[Case]).validate_json(body))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {case.id: position for position, case in enumerate(self.all)}


class RunRepository:
    def __init__(self, database: Database) -> None:
        self._database = database
        # However large a document is, a few always fit.
        self._cache: LRUCache[tuple[str, str], tuple[int, Any]] = LRUCache(
            CACHE_BYTES, lambda entry: min(entry[0] + 2**16, CACHE_BYTES // 8)
        )

    async def put(self, kind: str, digest: str, body: bytes) -> str:
        if (kind, digest) not in self._cache:
            async with self._database.write(alone=False) as sql:
                row = {"kind": kind, "digest": digest, "body": body}
                await sql.execute(insert(sql, documents).on_conflict_do_nothing(), row)
        return digest

    async def suite(self, digest: str) -> StoredSuite:
        return await self._get("suite", digest, StoredSuite)

    async def runner(self, digest: str) -> Runner:
        return await self._get("runner", digest, Runner.model_validate_json)

    async def harness(self, digest: str) -> Mapping[str, str]:
        return await self._get("harness", digest, msgspec.json.Decoder(dict[str, str]).decode)

    async def find(self, setup: Setup, keys: Collection[Key]) -> dict[Key, bytes]:
        """Those of the runs that are stored."""
        found: dict[Key, bytes] = {}
        async with self._database.read() as sql:
            for group in _groups(keys):
                harnesses = {_series(setup, harness): harness for harness in {key[0] for key in group}}
                positions, trials = ([*{key[part] for key in group}] for part in (1, 2))
                rows = await sql.execute(
                    _among, {"series": [*harnesses], "position": positions, "trial": trials}
                )
                found |= {(harnesses[series], at, trial): body for series, at, trial, body in rows}
        return {key: found[key] for key in keys if key in found}

    async def series(self, setup: Setup, harness: str) -> list[bytes]:
        query = select(runs.c.body).where(runs.c.series == _series(setup, harness))
        async with self._database.read() as sql:
            return list(await sql.scalars(query.order_by(runs.c.position, runs.c.trial)))

    async def keep(self, setup: Setup, made: Mapping[Key, dict[str, Any]]) -> None:
        """Where two workers made the same run, the first stands."""
        series = {harness: _series(setup, harness) for harness in {key[0] for key in made}}
        rows = [
            {
                "series": series[harness],
                "position": position,
                "trial": trial,
                "body": msgspec.json.encode(run),
            }
            for (harness, position, trial), run in sorted(made.items())
        ]
        async with self._database.write(alone=False) as sql:
            await sql.execute(insert(sql, runs).on_conflict_do_nothing(), rows)

    async def _get(self, kind: str, digest: str, parse: Callable[[bytes], T]) -> T:
        if (entry := self._cache.get((kind, digest))) is None:
            query = select(documents.c.body).where(documents.c.kind == kind, documents.c.digest == digest)
            async with self._database.read() as sql:
                body = await sql.scalar(query)
            if body is None:
                raise NotFound(f"No {kind} with the digest {digest[:12]} is stored.")
            entry = self._cache.get((kind, digest)) or (len(body), parse(body))
            self._cache[kind, digest] = entry
        document: T = entry[1]
        return document


@lru_cache(maxsize=1024)
def _series(setup: Setup, harness: str) -> str:
    name = f"{setup.agent} {setup.suite} {setup.runner} {harness}"
    if setup.rules > 1:
        name += f" {setup.rules}"
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def _groups(keys: Collection[Key]) -> list[list[Key]]:
    """A query tries every pairing of its harnesses, cases and trials, so a large one has few pairings."""
    if math.prod(len({key[part] for key in keys}) for part in range(3)) <= LOOKUP_SIZE:
        return [list(keys)] if keys else []
    alike = defaultdict(list)
    for key in keys:
        alike[key[0], key[2]].append(key)
    return [
        group[at : at + LOOKUP_SIZE] for group in alike.values() for at in range(0, len(group), LOOKUP_SIZE)
    ]
