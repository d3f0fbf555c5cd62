"""What the pages' forms send. `seen` is the revision or the version that the form's page showed."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from terret.api.gate.fields import Text
from terret_gate.api.auth import CanReview, CanRollBack
from terret_gate.api.schemas import AgentInPath, ChangeId
from terret_gate.application import GateService, releases
from terret_gate.domain.commands import ApproveChange, DeclineChange, RenewAllowance, RollBack, SetFreeze
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import redirect

FormText = Annotated[Text, Form()]


def router(service: GateService) -> APIRouter:
    """The routes of the forms."""
    routes = staff_pages()

    @routes.post("/agents/{agent}/changes/{id}/approve")
    async def approve(
        agent: AgentInPath, id: ChangeId, caller: CanReview, seen: FormText = "", reason: FormText = ""
    ) -> Response:
        await releases.review(service, ApproveChange(agent, caller.actor, reason, id, expected=seen))
        return redirect(f"/gate/agents/{agent}/changes/{id}")

    @routes.post("/agents/{agent}/changes/{id}/decline")
    async def decline(
        agent: AgentInPath, id: ChangeId, caller: CanReview, seen: FormText = "", reason: FormText = ""
    ) -> Response:
        expected = seen or None  # a change with no verdict yet has no revision
        await releases.review(service, DeclineChange(agent, caller.actor, reason, id, expected=expected))
        return redirect(f"/gate/agents/{agent}/changes/{id}")

    @routes.post("/agents/{agent}/rollback")
    async def roll_back(
        agent: AgentInPath, caller: CanRollBack, seen: FormText = "", reason: FormText = ""
    ) -> Response:
        await releases.roll_back(service, RollBack(agent, caller.actor, reason, to=None, expected=seen))
        return redirect(f"/gate/agents/{agent}")

    @routes.post("/agents/{agent}/freeze")
    async def freeze(agent: AgentInPath, caller: CanRollBack, reason: FormText = "") -> Response:
        await service.execute(SetFreeze(agent, caller.actor, reason, frozen=True))
        return redirect(f"/gate/agents/{agent}")

    @routes.post("/agents/{agent}/unfreeze")
    async def unfreeze(
        agent: AgentInPath, caller: CanReview, seen: FormText = "", reason: FormText = ""
    ) -> Response:
        await service.execute(SetFreeze(agent, caller.actor, reason, frozen=False, expected=seen))
        return redirect(f"/gate/agents/{agent}")

    @routes.post("/agents/{agent}/renew")
    async def renew(agent: AgentInPath, caller: CanReview, reason: FormText = "") -> Response:
        await service.execute(RenewAllowance(agent, caller.actor, reason))
        return redirect(f"/gate/agents/{agent}")

    return routes
