"""Proposing changes, and reading about them."""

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
from terret.api.gate.inspections import (
    Inspection,
    InspectionRequest,
)
from terret.model import new_id
from terret_gate import evidence, inspection, intake, queries
from terret_gate.agent.judgements import Pilot, Recheck
from terret_gate.api.parts import HARNESS_BYTES, PREFIX, Examiner, Id, Member, Name, Overseer
from terret_gate.gate import Gate
from terret_runtime.web.auth import Author, Inspector, Reviewer


def router(gate: Gate) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["changes"])

    @routes.post("/proposals", status_code=202, max_body_size=HARNESS_BYTES)
    async def propose(agent: Name, submission: Submission, caller: Author) -> ChangeInReview:
        proposal = await intake.propose(gate, agent, caller.actor, submission)
        return await queries.change(gate, agent, proposal, caller)

    @routes.post("/rechecks", status_code=202)
    async def recheck(agent: Name, body: RecheckRequest, caller: Reviewer) -> ChangeInReview:
        """Judge the live version again, on fresh runs, against the one before it or an earlier one."""
        await gate.do(Recheck(agent, change := new_id(), caller.actor, body.against, body.claim))
        return await queries.change(gate, agent, change, caller)

    @routes.post("/pilots", status_code=202)
    async def pilot(agent: Name, caller: Reviewer) -> ChangeInReview:
        """Run the best version a few times, so that the plan rests on measured noise and prices."""
        await gate.do(Pilot(agent, change := new_id(), caller.actor))
        return await queries.change(gate, agent, change, caller)

    @routes.get("/changes")
    async def changes(
        agent: Name,
        caller: Member,
        state: State | None = None,
        before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
        limit: Annotated[int, Query(ge=1, le=1_000)] = 50,
    ) -> Changes:
        return await queries.changes(gate, agent, caller, state, before, limit)

    @routes.get("/changes/{id}")
    async def change(
        agent: Name, id: Id, caller: Member, wait: Annotated[float, Query(ge=0, le=60)] = 0
    ) -> ChangeInReview:
        """Waits up to `wait` seconds for its decision."""
        return await queries.change(gate, agent, id, caller, wait)

    @routes.get("/changes/{id}/diff")
    async def diff(agent: Name, id: Id, caller: Overseer) -> Diff:
        return await evidence.diff(gate, agent, id, caller)

    @routes.get("/changes/{id}/course")
    async def course(agent: Name, id: Id, _: Examiner) -> Course:
        """The evidence run by run, also while it is being gathered."""
        return await evidence.course(gate, agent, id)

    @routes.get("/changes/{id}/recomputed")
    async def recomputed(agent: Name, id: Id, _: Examiner) -> Recomputed:
        """The verdict, worked out again from the stored runs."""
        return await evidence.recompute(gate, agent, id)

    @routes.post("/changes/{id}/inspections")
    async def inspect(agent: Name, id: Id, body: InspectionRequest, caller: Inspector) -> Inspection:
        """Read a page of the held-out cases that it broke or fixed. The ledger records each reading."""
        return await inspection.inspect(gate, agent, id, caller.actor, body)

    return routes
