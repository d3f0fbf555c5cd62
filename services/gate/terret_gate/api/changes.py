"""Routes for proposing changes, and for reading about them."""

from typing import Annotated

from fastapi import APIRouter, Query

from terret.api.gate.changes import (
    ChangeInReview,
    Changes,
    Course,
    Diff,
    RecheckRequest,
    Recomputed,
    State,
    Submission,
)
from terret.api.gate.inspections import Inspection, InspectionRequest
from terret.model import new_id
from terret_gate.api.auth import (
    CanPropose,
    CanReadChanges,
    CanReadControls,
    CanReadEvidence,
    CanReadRuns,
    CanReview,
)
from terret_gate.api.schemas import AGENT_PATH, HARNESS_BYTES, AgentInPath, ChangeId, PageCursor
from terret_gate.application import GateService, inspections, proposals
from terret_gate.domain.commands import RequestPilot, RequestRecheck
from terret_gate.queries.changes import get_change, list_changes
from terret_gate.queries.evidence import get_course, get_diff, recompute


def router(service: GateService) -> APIRouter:
    """The routes for changes."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["changes"])
    store = service.store

    @routes.post("/proposals", status_code=202, max_body_size=HARNESS_BYTES)
    async def propose(agent: AgentInPath, submission: Submission, caller: CanPropose) -> ChangeInReview:
        """Queue a harness for its verdict."""
        id = await proposals.propose_by_hand(service, agent, caller.actor, submission)
        return await get_change(store, agent, id, caller)

    @routes.post("/rechecks", status_code=202)
    async def recheck(agent: AgentInPath, body: RecheckRequest, caller: CanReview) -> ChangeInReview:
        """Judge the live version again, on fresh runs, against the one before it or an earlier one."""
        id = new_id()
        await service.execute(RequestRecheck(agent, id, caller.actor, body.against, body.claim))
        return await get_change(store, agent, id, caller)

    @routes.post("/pilots", status_code=202)
    async def pilot(agent: AgentInPath, caller: CanReview) -> ChangeInReview:
        """Run the best version a few times, so that the plan rests on measured noise and prices."""
        id = new_id()
        await service.execute(RequestPilot(agent, id, caller.actor))
        return await get_change(store, agent, id, caller)

    @routes.get("/changes")
    async def changes(
        agent: AgentInPath,
        caller: CanReadChanges,
        state: State | None = None,
        before: PageCursor = None,
        limit: Annotated[int, Query(ge=1, le=1_000)] = 50,
    ) -> Changes:
        """The agent's changes, newest first."""
        return await list_changes(store, agent, caller, state, before, limit)

    @routes.get("/changes/{id}")
    async def change(
        agent: AgentInPath,
        id: ChangeId,
        caller: CanReadChanges,
        wait: Annotated[float, Query(ge=0, le=60)] = 0,
    ) -> ChangeInReview:
        """One change, after waiting up to `wait` seconds for its decision."""
        return await get_change(store, agent, id, caller, wait)

    @routes.get("/changes/{id}/diff")
    async def diff(agent: AgentInPath, id: ChangeId, caller: CanReadControls) -> Diff:
        """What the change edits."""
        return await get_diff(store, agent, id, caller)

    @routes.get("/changes/{id}/course")
    async def course(agent: AgentInPath, id: ChangeId, _: CanReadEvidence) -> Course:
        """The evidence run by run, also while it is being gathered."""
        return await get_course(store, agent, id)

    @routes.get("/changes/{id}/recomputed")
    async def recomputed(agent: AgentInPath, id: ChangeId, _: CanReadEvidence) -> Recomputed:
        """The verdict, worked out again from the stored runs."""
        return await recompute(store, agent, id)

    @routes.post("/changes/{id}/inspections")
    async def inspect(
        agent: AgentInPath, id: ChangeId, body: InspectionRequest, caller: CanReadRuns
    ) -> Inspection:
        """Read a page of the held-out cases that it broke or fixed. The ledger records each reading."""
        return await inspections.inspect(service, agent, id, caller.actor, body)

    return routes
