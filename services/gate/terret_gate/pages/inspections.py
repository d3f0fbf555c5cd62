"""The page on which an inspector reads fixed and broken cases, with both versions' runs side by side."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from terret.api.gate.inspections import InspectionRequest
from terret.errors import Invalid
from terret_gate.api.auth import CanReadRuns
from terret_gate.api.schemas import AgentInPath, ChangeId
from terret_gate.application import GateService, inspections
from terret_gate.pages.fields import Reason
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page


def router(service: GateService) -> APIRouter:
    """The routes of an inspection. Only a form shows cases, so that following a link records nothing."""
    routes = staff_pages()

    @routes.get("/agents/{agent}/changes/{id}/runs")
    async def ask_for_reason(request: Request, agent: AgentInPath, id: ChangeId, _: CanReadRuns) -> Response:
        await service.store.change(agent, id)  # raises for an unknown change
        return page(request, "inspection.html", agent=agent, id=id, inspection=None)

    @routes.post("/agents/{agent}/changes/{id}/runs")
    async def show_runs(
        request: Request,
        agent: AgentInPath,
        id: ChangeId,
        caller: CanReadRuns,
        reason: Reason = "",
        offset: Annotated[int, Form(ge=0)] = 0,
    ) -> Response:
        if not reason.strip():
            raise Invalid("Give a reason for reading held-out cases. It goes to the ledger.")
        wanted = InspectionRequest(reason=reason, offset=offset)
        inspection = await inspections.inspect(service, agent, id, caller.actor, wanted)
        return page(request, "inspection.html", agent=agent, id=id, inspection=inspection, reason=reason)

    return routes
