"""The reviewer's pages: the queue, a change with its evidence, and the controls of a release."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import PlainTextResponse

from terret.api.gate.fields import Text
from terret.errors import NotFound
from terret_gate import evidence, intake, queries
from terret_gate.agent.controls import Renew
from terret_gate.agent.releases import Approve, Decline, Freeze, RollBack
from terret_gate.api.parts import Guardian, Id, Member, Name, Overseer
from terret_gate.gate import Gate
from terret_gate.views import sees_controls, sees_evidence
from terret_runtime.web.auth import Reviewer
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import page, redirect

AGENT, CHANGE = "/agents/{agent}", "/agents/{agent}/changes/{id}"
Field = Annotated[Text, Form()]


def routers(gate: Gate) -> list[APIRouter]:
    return [_reading(gate), _deciding(gate)]


def _reading(gate: Gate) -> APIRouter:
    routes = staff_pages()

    @routes.get("/")
    async def home(request: Request, caller: Member) -> Response:
        names = [name for name in await queries.agents(gate) if caller.agent in (None, name)]
        if len(names) == 1:
            return redirect(f"/gate/agents/{names[0]}")
        return page(request, "home.html", agents=[await queries.status(gate, name, caller) for name in names])

    @routes.get(AGENT)
    async def queue(
        request: Request,
        agent: Name,
        caller: Member,
        before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    ) -> Response:
        status = await queries.status(gate, agent, caller)
        history = await queries.changes(gate, agent, caller, before=before, limit=25)
        return page(request, "queue.html", status=status, history=history)

    @routes.get(CHANGE)
    async def change(request: Request, agent: Name, id: Id, caller: Member) -> Response:
        found, course = await queries.change(gate, agent, id, caller), None
        if sees_evidence(caller):
            with suppress(NotFound):
                course = await evidence.course(gate, agent, id)
        diff = await evidence.diff(gate, agent, id, caller) if sees_controls(caller) else None
        status = await queries.status(gate, agent, caller)
        return page(request, "change.html", status=status, change=found, course=course, diff=diff)

    @routes.get(f"{CHANGE}/diff")
    async def whole_diff(agent: Name, id: Id, caller: Overseer) -> Response:
        return PlainTextResponse((await evidence.diff(gate, agent, id, caller)).diff)

    return routes


def _deciding(gate: Gate) -> APIRouter:
    routes = staff_pages()

    @routes.post(f"{CHANGE}/{{act}}")
    async def review(
        agent: Name, id: Id, act: Literal["approve", "decline"], caller: Reviewer, seen: Field = "",
        reason: Field = "",
    ) -> Response:  # fmt: skip
        if act == "approve":
            await intake.review(gate, Approve(agent, id, caller.actor, reason, expected=seen))
        else:  # a change with no verdict yet has no revision
            await intake.review(gate, Decline(agent, id, caller.actor, reason, expected=seen or None))
        return redirect(f"/gate/agents/{agent}/changes/{id}")

    @routes.post(f"{AGENT}/rollback")
    async def roll_back(agent: Name, caller: Guardian, seen: Field = "", reason: Field = "") -> Response:
        await intake.roll_back(gate, RollBack(agent, caller.actor, reason, None, expected=seen))
        return redirect(f"/gate/agents/{agent}")

    @routes.post(f"{AGENT}/freeze")
    async def freeze(agent: Name, caller: Guardian, reason: Field = "") -> Response:
        await gate.do(Freeze(agent, caller.actor, reason, frozen=True))
        return redirect(f"/gate/agents/{agent}")

    @routes.post(f"{AGENT}/unfreeze")
    async def unfreeze(agent: Name, caller: Reviewer, seen: Field = "", reason: Field = "") -> Response:
        await gate.do(Freeze(agent, caller.actor, reason, frozen=False, expected=seen))
        return redirect(f"/gate/agents/{agent}")

    @routes.post(f"{AGENT}/renew")
    async def renew(agent: Name, caller: Reviewer, reason: Field = "") -> Response:
        await gate.do(Renew(agent, caller.actor, reason))
        return redirect(f"/gate/agents/{agent}")

    return routes
