"""Deciding what is live."""

from datetime import timedelta

from fastapi import APIRouter

from terret.api.gate.agents import (
    Status,
)
from terret.api.gate.changes import (
    ChangeInReview,
)
from terret.api.gate.releases import EmergencyRequest, Reason, ReviewRequest, RollbackRequest, UnfreezeRequest
from terret.errors import Refused
from terret.events.gate import CanaryEnded, CanaryStarted, VersionReleased, VersionRolledBack
from terret.model import new_id, now
from terret_gate import intake, queries
from terret_gate.agent.releases import Approve, Decline, Freeze, RequestEmergency, RollBack, serving_version
from terret_gate.api.parts import HARNESS_BYTES, PREFIX, Guardian, Id, Name
from terret_gate.gate import Gate
from terret_runtime.web.auth import Reviewer


def router(gate: Gate) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["releases"])

    @routes.post("/changes/{id}/approve")
    async def approve(agent: Name, id: Id, body: ReviewRequest, caller: Reviewer) -> ChangeInReview:
        """The last approval that a proposal needs releases it, with all the proposals that it is built on."""
        await intake.review(gate, Approve(agent, id, caller.actor, body.reason, expected=body.expected))
        return await queries.change(gate, agent, id, caller)

    @routes.post("/changes/{id}/decline")
    async def decline(agent: Name, id: Id, body: ReviewRequest, caller: Reviewer) -> ChangeInReview:
        """It voids what was built on the change, and stops its judgement or its canary."""
        await intake.review(gate, Decline(agent, id, caller.actor, body.reason, expected=body.expected))
        return await queries.change(gate, agent, id, caller)

    @routes.post("/rollback")
    async def roll_back(agent: Name, body: RollbackRequest, caller: Guardian) -> Status:
        expected = await _version_to_take_back(gate, agent, body)
        await intake.roll_back(gate, RollBack(agent, caller.actor, body.reason, body.to, expected=expected))
        return await queries.status(gate, agent, caller)

    @routes.post("/freeze")
    async def freeze(agent: Name, body: Reason, caller: Guardian) -> Status:
        await gate.do(Freeze(agent, caller.actor, body.reason, frozen=True))
        return await queries.status(gate, agent, caller)

    @routes.post("/unfreeze")
    async def unfreeze(agent: Name, body: UnfreezeRequest, caller: Reviewer) -> Status:
        await gate.do(Freeze(agent, caller.actor, body.reason, frozen=False, expected=body.expected))
        return await queries.status(gate, agent, caller)

    @routes.post("/emergencies", status_code=202, max_body_size=HARNESS_BYTES)
    async def emergency(agent: Name, body: EmergencyRequest, caller: Guardian) -> ChangeInReview:
        """Ask for a version to go live with no verdict. It does once a second person approves."""
        change = new_id()
        await gate.do(
            RequestEmergency(
                agent, change, caller.actor, body.reason, body.files, body.ref, expected=body.expected
            )
        )
        return await queries.change(gate, agent, change, caller)

    return routes


async def _version_to_take_back(gate: Gate, name: str, body: RollbackRequest) -> str | None:
    """What a rollback expects to be served. One step back is a step from where its sender stood."""
    if body.to:
        return body.expected
    decided_at = now() - timedelta(seconds=body.age_s)
    expected = body.expected or serving_version(await gate.agent(name))
    moved = await queries.latest_event(
        gate, name, VersionReleased, VersionRolledBack, CanaryStarted, CanaryEnded
    )
    if body.age_s and moved and moved.at > decided_at:
        raise Refused(
            "The served version changed after this rollback was asked for, so nothing was done. "
            "Someone may have acted first. Look at the agent's status again."
        )
    return expected
