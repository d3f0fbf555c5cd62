"""The route that agents poll for their harness."""

from typing import Annotated

from fastapi import APIRouter, Header, Response

from terret.api.ledger import LiveVersion
from terret.errors import NotFound
from terret_ledger.api.auth import CanReadLive
from terret_ledger.api.schemas import AgentPath, Time
from terret_ledger.application import LedgerService


def router(service: LedgerService) -> APIRouter:
    """The route of the live version."""
    routes = APIRouter(tags=["agents"])

    @routes.get(
        "/agents/{agent}/live",
        response_model=LiveVersion,
        responses={304: {"description": "It is the one whose ETag was sent."}},
    )
    async def live(
        _: CanReadLive, agent: AgentPath, at: Time | None = None, if_none_match: Annotated[str, Header()] = ""
    ) -> Response:
        """The live harness, now or at a time in the past, with the canary if one was running."""
        served = await service.live.get(agent, at)
        if since := service.live.retired_since(agent, at):
            raise NotFound(f"The agent {agent} was retired at {since}, so no version is served.")
        headers = {"ETag": served.etag, "Cache-Control": "private, no-cache"}
        if served.etag in if_none_match:
            return Response(status_code=304, headers=headers)
        return Response(bytes(served.document), headers=headers, media_type="application/json")

    return routes
