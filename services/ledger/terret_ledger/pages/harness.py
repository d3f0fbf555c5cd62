"""The pages of an agent's versions."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from terret.api.ledger import LiveVersion
from terret.errors import Invalid, NotFound, Unavailable
from terret.model import now
from terret_ledger import queries
from terret_ledger.api.auth import CanReadHistory
from terret_ledger.api.schemas import AgentPath, DigestPrefix, TextFilter
from terret_ledger.application import LedgerService
from terret_ledger.pages.layout import render
from terret_ledger.pages.times import end_of
from terret_runtime.web.pages.routing import staff_pages


def router(service: LedgerService) -> APIRouter:
    """The harness pages."""
    routes = staff_pages()

    @routes.get("/agents/{agent}")
    async def harness(
        request: Request, _: CanReadHistory, agent: AgentPath, at: TextFilter = None
    ) -> Response:
        served = fault = time = None
        try:
            time = end_of(at) if at else None
            live = await service.live.get(agent, time or now())
            served = LiveVersion.model_validate_json(bytes(live.document))
        except (Invalid, NotFound, Unavailable) as error:  # the form and the releases are still of use
            fault = str(error)
        periods = await queries.served_periods(service.chain, agent)
        versions = await queries.named_versions(service.chain, agent)
        scores = [versions[period.serving.digest].score for period in periods]
        return render(
            service,
            request,
            "harness.html",
            agent=agent,
            served=served,
            fault=fault,
            retired_since=service.live.retired_since(agent, time),
            retired_now=service.live.retired_since(agent),
            periods=periods,
            versions=versions,
            scores=[(number, 100 * score) for number, score in enumerate(scores, 1) if score is not None],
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
        versions = await queries.named_versions(service.chain, agent)
        return render(service, request, "diff.html", agent=agent, found=found, versions=versions)

    return routes
