"""The pages of an agent's versions."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from terret.api.ledger import LiveVersion
from terret.model import now
from terret_ledger import queries
from terret_ledger.api.auth import CanReadHistory
from terret_ledger.api.schemas import AgentPath, DigestPrefix, Time
from terret_ledger.application import LedgerService
from terret_ledger.pages.layout import render
from terret_runtime.web.pages.routing import staff_pages


def router(service: LedgerService) -> APIRouter:
    """The harness pages."""
    routes = staff_pages()

    @routes.get("/agents/{agent}")
    async def harness(
        request: Request, _: CanReadHistory, agent: AgentPath, at: Time | None = None
    ) -> Response:
        live = await service.live.get(agent, at or now())
        return render(
            service,
            request,
            "harness.html",
            agent=agent,
            retired_since=service.live.retired_since(agent, at),
            served=LiveVersion.model_validate_json(bytes(live.document)),
            timeline=await queries.timeline(service.chain, agent),
            versions=await queries.version_digests(service.chain, agent),
        )

    @routes.get("/agents/{agent}/diff")
    async def diff(
        request: Request,
        _: CanReadHistory,
        agent: AgentPath,
        old: DigestPrefix,
        new: DigestPrefix,
        plain: bool = False,
    ) -> Response:
        found = await queries.compare(service.chain, agent, old, new)
        if plain:
            return PlainTextResponse(found.diff)
        return render(service, request, "diff.html", agent=agent, found=found)

    return routes
