"""Skill choice over NATS. The agent is the one in the subject, since its account can publish no other."""

import asyncio
import logging
from typing import Annotated

from nats.aio.msg import Msg
from pydantic import Field, ValidationError

from terret.api.skills import Ask, Name, Pin
from terret.errors import Invalid, NotFound, TerretError, explain
from terret.model import Model
from terret_preferences.application import PreferenceService
from terret_runtime.messaging.bus import Bus
from terret_runtime.telemetry import span
from terret_runtime.web.app import problem

logger = logging.getLogger("terret.skills")

SUBJECT = "terret.skills.*.*"
CONCURRENCY = 32


class ForUser(Model):
    """A request about one user, who over HTTP would be in the path."""

    user: Annotated[str, Field(min_length=1)]


class AskFor(ForUser, Ask):
    """A request to choose a skill."""


class PinFor(ForUser, Pin):
    """A request to pin a skill."""


class ResetFor(ForUser):
    """A request to forget habits."""

    domain: Name | None = None


async def answer_skill_requests(bus: Bus, service: PreferenceService) -> None:
    """Answer many requests at once, so that none waits behind a model. One replica gets each."""
    slots = asyncio.Semaphore(CONCURRENCY)

    async def respond(request: Msg) -> None:
        try:
            with span(f"answer {SUBJECT}", (request.headers or {}).get("traceparent")):
                answer, headers = await _reply(service, request)
            if request.reply:
                await bus.nats.publish(request.reply, answer, headers=headers)
        finally:
            slots.release()

    async def hear(request: Msg) -> None:
        await slots.acquire()
        answering.create_task(respond(request))

    async with asyncio.TaskGroup() as answering, bus.listening(SUBJECT, hear, group=bus.service):
        await asyncio.Future()


async def _reply(service: PreferenceService, request: Msg) -> tuple[bytes, dict[str, str] | None]:
    """The body and headers of a reply. A failure is a problem document, marked as NATS services do."""
    try:
        return (await _answer(service, request)).model_dump_json().encode(), None
    except Exception as error:
        if not isinstance(error, TerretError | ValidationError):
            logger.exception("A request about skills failed.")
        failure = problem(Invalid(explain(error)) if isinstance(error, ValidationError) else error)
    headers = {"Nats-Service-Error": "See the body.", "Nats-Service-Error-Code": str(failure.status_code)}
    return bytes(failure.body), headers


async def _answer(service: PreferenceService, request: Msg) -> Model:
    _, _, agent, verb = request.subject.split(".")
    match verb:
        case "choose":
            ask = AskFor.model_validate_json(request.data)
            return await service.skills.choose(service.user(agent, ask.user), ask)
        case "habits":
            about = ForUser.model_validate_json(request.data)
            return await service.skills.habits(service.user(agent, about.user))
        case "pin":
            pin = PinFor.model_validate_json(request.data)
            return await service.skills.pin(service.user(agent, pin.user), pin)
        case "reset":
            reset = ResetFor.model_validate_json(request.data)
            return await service.skills.reset(service.user(agent, reset.user), reset.domain)
    raise NotFound("The subject should end in choose, habits, pin or reset.")
