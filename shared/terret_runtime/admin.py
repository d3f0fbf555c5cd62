"""The routes that every service has: health, metrics, feeds, parked messages and rebuilding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import func, select

from terret.errors import Unavailable
from terret.model import Model
from terret_runtime import metrics
from terret_runtime.auth import Anyone, Operator, Requires
from terret_runtime.callers import Caller
from terret_runtime.consumer import Consumer
from terret_runtime.log import last_sequence
from terret_runtime.positions import position
from terret_runtime.relay import Relay
from terret_runtime.service import Problem, Runtime, Wiring
from terret_runtime.tables import parked

Observer = Annotated[Caller, Depends(Requires("operator", "auditor"))]


class Feeds(Model):
    """A reader has caught up when it has received what the owner has logged for it."""

    logged: dict[str, int]
    received: dict[str, int]
    parked: int


class Parked(Model):
    id: int
    source: str
    sequence: int | None
    agent: str | None
    reason: str


@dataclass(frozen=True)
class Admin:
    runtime: Runtime
    wiring: Wiring
    relays: Sequence[Relay]
    consumers: Sequence[Consumer]

    def router(self) -> APIRouter:
        routes = APIRouter(tags=["operations"])
        routes.get("/healthz")(self.health)
        routes.get("/readyz")(self.readiness)
        routes.get("/metrics", response_class=Response)(self.measurements)
        routes.get("/v1/problems")(self.problems)
        routes.get("/v1/feeds")(self.feeds)
        routes.get("/v1/parked")(self.list_parked)
        routes.post("/v1/parked/retry")(self.retry_parked)
        routes.post("/v1/projections/rebuild")(self.rebuild)
        return routes

    async def health(self) -> dict[str, str]:
        """The process works. One whose NATS connection is closed for good needs a restart."""
        if self.runtime.bus.nats.is_closed:
            raise Unavailable("NATS has closed the connection for good.")
        return {"status": "alive"}

    async def readiness(self) -> dict[str, str]:
        """The database answers. Without NATS the service still works, and its events wait in its log."""
        async with self.runtime.database.read() as sql:
            await position(sql, "")
        return {
            "status": "ready",
            "nats": "connected" if self.runtime.bus.nats.is_connected else "reconnecting",
        }

    async def measurements(self, caller: Observer) -> Response:
        """Prometheus metrics."""
        name, feeds = self.runtime.name, await self.feeds(caller)
        metrics.PROBLEMS.labels(name).set(len(await self.problems(caller)))
        metrics.PARKED.labels(name).set(feeds.parked)
        for reader, count in feeds.logged.items():
            metrics.LOGGED.labels(name, reader).set(count)
        for owner, count in feeds.received.items():
            metrics.RECEIVED.labels(owner, name).set(count)
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    async def problems(self, caller: Observer) -> list[Problem]:
        """What is wrong, and how to mend it."""
        caller.check_agent(None)
        found = [problem for check in self.wiring.checks for problem in await check()]
        if not self.runtime.bus.nats.is_connected:
            found.append(Problem("It cannot reach NATS.", "Check the server, the URL and the password."))
        if count := (await self.feeds(caller)).parked:
            found.append(
                Problem(f"{count:,} message(s) are parked.", "See `terret parked list`, then `retry`.")
            )
        return found + [
            Problem(
                f"The {relay.feed.reader} has had events that this database lacks, and will miss new ones.",
                "Restore the service's latest backup, or restore all four to one moment.",
            )
            for relay in self.relays
            if await relay.is_overtaken()
        ]

    async def feeds(self, _: Anyone) -> Feeds:
        async with self.runtime.database.read() as sql:
            return Feeds(
                logged={one.feed.reader: await last_sequence(sql, one.feed.reader) for one in self.relays},
                received={one.feed.owner: await position(sql, one.feed.stream) for one in self.consumers},
                parked=await sql.scalar(select(func.count()).select_from(parked)) or 0,
            )

    async def list_parked(self, caller: Operator) -> list[Parked]:
        """The first thousand messages that could not be handled, and those that wait behind them."""
        caller.check_agent(None)
        async with self.runtime.database.read() as sql:
            rows = await sql.execute(select(*parked.c[*Parked.model_fields]).order_by("id").limit(1_000))
            return [Parked(**row) for row in rows.mappings()]

    async def retry_parked(self, caller: Operator) -> list[Parked]:
        """Try them again, and give those that remain."""
        caller.check_agent(None)
        for retry in [*(consumer.retry for consumer in self.consumers), *self.wiring.retries]:
            await retry()
        return await self.list_parked(caller)

    async def rebuild(self, caller: Operator) -> dict[str, int]:
        """Make the projections again from the log."""
        caller.check_agent(None)
        return {"events": await (self.wiring.rebuild or self.runtime.log.rebuild)()}
