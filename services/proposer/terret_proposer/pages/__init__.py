"""The author's pages: campaigns as they run, and the dev runs behind a weakness."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from terret.model import AgentName
from terret_proposer import queries, tables
from terret_proposer.api import Count, Reader, Steward
from terret_proposer.proposer import Proposer
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page, redirect

CAMPAIGN = "/agents/{agent}/campaigns/{id}"
LISTED = 20


def router(proposer: Proposer) -> APIRouter:
    routes = staff_pages()

    @routes.get("/")
    async def home(request: Request, caller: Reader) -> Response:
        async with proposer.database.read() as sql:
            known = await sql.scalars(select(tables.campaigns.c.agent).distinct().order_by("agent"))
            names = [name for name in known if caller.agent in (None, name)]
        if len(names) == 1:
            return redirect(f"/proposer/agents/{names[0]}/campaigns/latest")
        latest = [one for name in names for one in await queries.campaigns(proposer, name, 1)]
        return page(request, "campaigns.html", agent=None, campaigns=latest, more=False)

    @routes.get("/agents/{agent}")
    async def campaigns(
        request: Request, agent: AgentName, _: Reader, before: Count | None = None
    ) -> Response:
        found = await queries.campaigns(proposer, agent, LISTED + 1, before)
        return page(request, "campaigns.html", agent=agent, campaigns=found[:LISTED], more=found[LISTED:])

    @routes.get(CAMPAIGN)
    async def campaign(request: Request, agent: AgentName, id: str, _: Reader) -> Response:
        return page(request, "campaign.html", report=await queries.report(proposer, agent, id))

    @routes.post(f"{CAMPAIGN}/cancel")
    async def cancel(agent: AgentName, id: str, caller: Steward) -> Response:
        await proposer.cancel(agent, id, caller.actor)
        return redirect(f"/proposer/agents/{agent}/campaigns/{id}")

    @routes.get("/agents/{agent}/run")
    async def run(request: Request, agent: AgentName, id: str, _: Reader) -> Response:
        return page(request, "run.html", agent=agent, run=await queries.trace(proposer, agent, id))

    return routes
