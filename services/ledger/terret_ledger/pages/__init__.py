"""The auditor's pages: what changed, what was live when, and whether the record holds."""

import sys
from typing import Annotated, Any, cast, get_args

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from terret.ledger.pack import Scope
from terret.model import now
from terret_ledger import queries
from terret_ledger.api import report
from terret_ledger.api.history import Digest, Word
from terret_ledger.api.parameters import After, AgentFilter, AgentPath, Scoped, Time
from terret_ledger.api.upkeep import Overseer
from terret_ledger.changes import Flag, State
from terret_ledger.ledger import Ledger
from terret_ledger.scan import health, scan
from terret_runtime.web.auth import Auditor
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page, redirect

LISTED = 50
Skip = Annotated[int, Query(ge=0)]


def router(ledger: Ledger) -> APIRouter:
    routes, chain = staff_pages(), ledger.chain

    def shown(request: Request, template: str, **values: Any) -> Response:
        agents = [name for name in sorted(chain.book.agents) if request.scope["caller"].agent in (None, name)]
        return page(request, template, health=health(chain), agents=agents, listed=LISTED, **values)

    @routes.get("/")
    async def changes(
        request: Request, scope: Scoped, state: State | None = None, flag: Flag | None = None, skip: Skip = 0
    ) -> Response:
        found = await queries.newest_changes(chain, scope, state, flag, skip + LISTED + 1)
        breaches = (await queries.list_exceptions(chain, scope, limit=sys.maxsize)).exceptions
        filters = {"states": get_args(State), "flags": get_args(Flag), "skip": skip}
        return shown(request, "changes.html", changes=found, breaches=breaches, **filters)

    @routes.get("/changes/{id}")
    async def change(request: Request, caller: Auditor, id: str, agent: AgentFilter = None) -> Response:
        caller.check_agent(agent or caller.agent)
        return shown(
            request, "change.html", change=await queries.trace_change(chain, id, agent or caller.agent)
        )

    @routes.get("/entries")
    async def entries(
        request: Request, scope: Scoped, type: Word = None, actor: Word = None, after: After = -1
    ) -> Response:
        found = await queries.list_entries(chain, scope, type, actor, after=after, limit=LISTED)
        return shown(request, "entries.html", found=found)

    @routes.get("/agents/{agent}")
    async def harness(request: Request, _: Auditor, agent: AgentPath, at: Time | None = None) -> Response:
        served = msgspec.json.decode((await ledger.live.at(agent, at or now())).document)
        timeline = await queries.timeline(chain, agent)
        versions = list(chain.book.agents[agent].holders)
        return shown(
            request, "harness.html", agent=agent, served=served, timeline=timeline, versions=versions
        )

    @routes.get("/agents/{agent}/diff")
    async def diff(
        request: Request, _: Auditor, agent: AgentPath, old: Digest, new: Digest, plain: bool = False
    ) -> Response:
        found = await queries.compare(chain, agent, old, new)
        return (
            PlainTextResponse(found.diff) if plain else shown(request, "diff.html", agent=agent, found=found)
        )

    @routes.get("/verification")
    async def verification(request: Request, caller: Auditor) -> Response:
        head, checkpoint = await ledger.custody.publish()
        breaches = await queries.list_exceptions(chain, Scope(caller.agent), limit=sys.maxsize)
        signed = {"checkpoint": checkpoint, "key": ledger.custody.keys[-1], "breaches": breaches.exceptions}
        return shown(request, "verification.html", witnessed=ledger.custody.is_witnessed(head), **signed)

    @routes.post("/verification")
    async def verify(_: Overseer) -> Response:
        await scan(chain)
        return redirect("/ledger/verification?checked=yes")

    routes.get("/evidence")(cast(APIRoute, report.router(ledger).routes[0]).endpoint)  # the API's own answer
    return routes
