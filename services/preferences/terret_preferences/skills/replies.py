"""Skill choice over NATS. The agent is the one in the subject, since its account can publish no other."""

import asyncio
import logging
from typing import TYPE_CHECKING, Annotated

from nats.aio.msg import Msg
from pydantic import Field, ValidationError

from terret.errors import Invalid, NotFound, TerretError, explain
from terret.model import Model
from terret.skills.catalogue import Name
from terret.skills.wire import Ask, Pin
from terret_runtime.messaging.bus import Bus
from terret_runtime.telemetry import span
from terret_runtime.web.app import problem

if TYPE_CHECKING:
    from terret_preferences.skills.desk import Skills

logger = logging.getLogger("terret.skills")

SUBJECT = "terret.skills.*.*"
AT_ONCE = 32


class ForUser(Model):
    user: Annotated[str, Field(min_length=1)]


class AskFor(ForUser, Ask):
    pass


class PinFor(ForUser, Pin):
    pass


class ResetFor(ForUser):
    domain: Name | None = None


async def serve(bus: Bus, skills: "Skills") -> None:
    """One replica gets each request, and answers many at once, so that none waits behind a model."""
    room = asyncio.Semaphore(AT_ONCE)

    async def respond(request: Msg) -> None:
        try:
            with span(f"answer {SUBJECT}", (request.headers or {}).get("traceparent")):
                answer, headers = await _reply(skills, request)
            if request.reply:
                await bus.nats.publish(request.reply, answer, headers=headers)
        finally:
            room.release()

    async def hear(request: Msg) -> None:
        await room.acquire()
        answering.create_task(respond(request))

    async with asyncio.TaskGroup() as answering, bus.listening(SUBJECT, hear, group=bus.service):
        await asyncio.Future()


async def _reply(skills: "Skills", request: Msg) -> tuple[bytes, dict[str, str] | None]:
    """A failure is a problem document, with the headers by which NATS services mark one."""
    try:
        return (await _answer(skills, request)).model_dump_json().encode(), None
    except Exception as error:
        if not isinstance(error, TerretError | ValidationError):
            logger.exception("A request about skills failed.")
        failure = problem(Invalid(explain(error)) if isinstance(error, ValidationError) else error)
    headers = {"Nats-Service-Error": "See the body.", "Nats-Service-Error-Code": str(failure.status_code)}
    return bytes(failure.body), headers


async def _answer(skills: "Skills", request: Msg) -> Model:
    _, _, agent, verb = request.subject.split(".")
    match verb:
        case "choose":
            ask = AskFor.model_validate_json(request.data)
            return await skills.choose(agent, ask.user, ask)
        case "habits":
            return await skills.habits(agent, ForUser.model_validate_json(request.data).user)
        case "pin":
            pin = PinFor.model_validate_json(request.data)
            return await skills.pin(agent, pin.user, pin)
        case "reset":
            reset = ResetFor.model_validate_json(request.data)
            return await skills.reset(agent, reset.user, reset.domain)
    raise NotFound("The subject should end in choose, habits, pin or reset.")
