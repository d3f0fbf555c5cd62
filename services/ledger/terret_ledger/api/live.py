from typing import Annotated

from fastapi import APIRouter, Depends, Header, Response

from terret.model import Model
from terret_ledger.api.parameters import AgentPath, Time
from terret_ledger.ledger import Ledger
from terret_runtime.web.auth import Requires
from terret_runtime.web.principals import Principal


class Version(Model):
    digest: str
    files: dict[str, str]


class Canary(Version):
    share: float
    salt: str


class LiveVersion(Version):
    since: str
    entry: int
    canary: Canary | None = None


def router(ledger: Ledger) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["agents"])

    @routes.get(
        "/agents/{agent}/live",
        response_model=LiveVersion,
        responses={304: {"description": "It is the one whose ETag was sent."}},
    )
    async def live(
        _: Annotated[Principal, Depends(Requires("agent", "auditor"))],
        agent: AgentPath,
        at: Time | None = None,
        if_none_match: Annotated[str, Header()] = "",
    ) -> Response:
        """The live harness, now or at a time in the past, with the canary if one was running."""
        served = await (ledger.live.at(agent, at) if at else ledger.live.now(agent))
        headers = {"ETag": served.etag, "Cache-Control": "private, no-cache"}
        if served.etag in if_none_match:
            return Response(status_code=304, headers=headers)
        return Response(bytes(served.document), headers=headers, media_type="application/json")

    return routes
