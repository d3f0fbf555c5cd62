"""The pages that show the agents, an agent's queue, and one change."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from terret.errors import NotFound
from terret_gate.api.auth import CanListAgents, CanReadChanges, CanReadControls
from terret_gate.api.schemas import AgentInPath, ChangeId, PageCursor
from terret_gate.application import GateService
from terret_gate.queries.agents import get_status, list_agents
from terret_gate.queries.changes import get_change, list_changes
from terret_gate.queries.evidence import get_course, get_diff
from terret_gate.queries.visibility import sees_controls, sees_evidence
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page, redirect

CHANGES_A_PAGE = 25


def router(service: GateService) -> APIRouter:
    """The routes of the pages."""
    routes = staff_pages()
    store = service.store

    @routes.get("/")
    async def home(request: Request, caller: CanListAgents) -> Response:
        names = await list_agents(store, caller)
        if len(names) == 1:
            return redirect(f"/gate/agents/{names[0]}")
        statuses = [await get_status(store, name, caller.for_agent(name)) for name in names]
        return page(request, "home.html", agents=statuses)

    @routes.get("/agents/{agent}")
    async def queue(
        request: Request, agent: AgentInPath, caller: CanReadChanges, before: PageCursor = None
    ) -> Response:
        status = await get_status(store, agent, caller)
        history = await list_changes(store, agent, caller, before=before, limit=CHANGES_A_PAGE)
        return page(request, "queue.html", status=status, history=history)

    @routes.get("/agents/{agent}/changes/{id}")
    async def change(request: Request, agent: AgentInPath, id: ChangeId, caller: CanReadChanges) -> Response:
        found = await get_change(store, agent, id, caller)
        course = None
        if sees_evidence(caller):
            with suppress(NotFound):
                course = await get_course(store, agent, id)
        diff = await get_diff(store, agent, id, caller) if sees_controls(caller) else None
        status = await get_status(store, agent, caller)
        return page(request, "change.html", status=status, change=found, course=course, diff=diff)

    @routes.get("/agents/{agent}/changes/{id}/diff")
    async def whole_diff(agent: AgentInPath, id: ChangeId, caller: CanReadControls) -> Response:
        diff = await get_diff(store, agent, id, caller)
        return PlainTextResponse(diff.diff)

    return routes
