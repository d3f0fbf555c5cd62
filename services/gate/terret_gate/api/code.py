"""The route for proposing code."""

from fastapi import APIRouter

from terret.api.gate.changes import ChangeInReview
from terret_gate.api.auth import CanApply
from terret_gate.api.schemas import AGENT_PATH, APPLICATION_BYTES, AgentInPath
from terret_gate.application import GateService, code
from terret_gate.queries.changes import get_change
from terret_trials.gate_api import CodeSubmission


def router(service: GateService) -> APIRouter:
    """The route for proposals with code."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["changes"])

    @routes.post("/code-proposals", status_code=202, max_body_size=APPLICATION_BYTES)
    async def propose_with_code(agent: AgentInPath, body: CodeSubmission, caller: CanApply) -> ChangeInReview:
        """Queue a runner and its harness, to be judged against the runner in force and the live harness."""
        id = await code.propose_with_code(service, agent, caller.actor, body)
        return await get_change(service.store, agent, id, caller)

    return routes
