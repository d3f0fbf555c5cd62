"""The routes that agents call."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Request, Response
from pydantic import JsonValue

from terret import feedback as wire
from terret.errors import Forbidden, Invalid
from terret.model import AGENT_PATTERN, Model
from terret_preferences.backlog import Backlog
from terret_preferences.desk import Desk, Statement
from terret_preferences.miner.settings import Miner
from terret_preferences.miner.suites import Suites
from terret_preferences.projections import histories
from terret_preferences.queries import Export, Instruction, Preference, Question
from terret_preferences.reading import Scope, key
from terret_preferences.routing import DirectRoute, EncodedRoute
from terret_runtime.web.auth import Agent, Operator

MAX_BODY_BYTES = 16 * 2**20
USER = "/v1/agents/{agent}/users/{user}"
AgentName = Annotated[str, Path(pattern=AGENT_PATTERN)]
UserId = Annotated[str, Path(max_length=wire.MAX_NAME, description="Percent-encoded, `/` included.")]
# `context` is in the way of every task, so it reads its few parameters itself.
_LABELS = ("task", "setting", "task_id")
_PARAMETERS = [
    *(
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in ("agent", "user")
    ),
    *(
        {"name": name, "in": "query", "schema": {"type": "string", "maxLength": wire.MAX_NAME}}
        for name in _LABELS
    ),
]
_EVENTS = {
    "required": True,
    "content": {
        wire.CONTENT_TYPE: {"schema": {"type": "object"}},
        wire.BATCH_CONTENT_TYPE: {"schema": {"type": "array", "items": {"type": "object"}}},
        "application/json": {"schema": {"type": ["object", "array"]}},
    },
}


class Taken(Model):
    taken: int
    repeated: int
    """Events that were known already, or are from before their user's erasure."""


class Context(Model):
    instructions: list[Instruction]
    question: Question | None


class Preferences(Model):
    preferences: list[Preference]


class MinerProject(Model):
    settings: Miner
    dev: list[dict[str, JsonValue]]
    heldout: list[dict[str, JsonValue]]


@dataclass(frozen=True)
class Api:
    desk: Desk
    backlog: Backlog

    def router(self) -> APIRouter:
        routes = APIRouter(tags=["preferences"], route_class=EncodedRoute)
        routes.add_api_route(
            f"{USER}/context",
            self.context,
            response_model=Context,
            openapi_extra={"parameters": _PARAMETERS},
            route_class_override=DirectRoute,
        )
        routes.post(
            "/v1/feedback",
            status_code=202,
            max_body_size=MAX_BODY_BYTES,
            openapi_extra={"requestBody": _EVENTS},
        )(self.feedback)
        routes.get(f"{USER}/preferences")(self.preferences)
        routes.post(f"{USER}/preferences", status_code=201)(self.state)
        routes.patch(f"{USER}/preferences/{{id}}")(self.correct)
        routes.delete(f"{USER}/preferences/{{id}}", status_code=204)(self.remove)
        routes.get(USER)(self.export)
        routes.delete(USER, status_code=204)(self.erase)
        routes.delete("/v1/parked/feedback")(self.discard)
        routes.get("/v1/agents/{agent}/miner")(self.miner)
        return routes

    async def feedback(
        self, request: Request, response: Response, caller: Agent, wait: bool = False
    ) -> Taken:
        """Take one CloudEvent or a batch. Bad events are parked and named, and the others are still taken."""
        batch, intake = wire.split(body := await request.body()), self.desk.intake
        sent = [(body, dict(request.headers))] if batch is None else [(payload, None) for payload in batch]
        received = await intake.receive((payload, headers, None) for payload, headers in sent)
        if caller.agent and any(one.agent not in (None, caller.agent) for one in received):
            raise Forbidden(f"data.agent: this token is limited to the agent {caller.agent}.")
        receipts = await intake.take(received)
        if faults := [(index, one.fault) for index, one in enumerate(receipts) if one.fault]:
            if batch is None:
                raise Invalid(faults[0][1])
            named = " ".join(f"Event {index}: {fault}" for index, fault in faults[:10])
            raise Invalid(
                f"{named} {len(faults):,} parked; the other {len(batch) - len(faults):,} are stored."
            )
        if wait:
            await self.backlog.wait([one.id for one in receipts if one.id])
            response.status_code = 200
        taken = sum(one.new for one in receipts)
        return Taken(taken=taken, repeated=len(receipts) - taken)

    async def context(self, request: Request, _: Agent) -> Response:
        """The instructions for one task. With `task_id`, one that is on trial may be held back."""
        agent, user = request.path_params["agent"], request.path_params["user"]
        task, setting, task_id = labels = [request.query_params.get(name) for name in _LABELS]
        if any(label and len(label) > wire.MAX_NAME for label in labels):
            raise Invalid(f"{', '.join(_LABELS)}: each can have at most {wire.MAX_NAME} characters.")
        who = self.desk.identity.who(agent, user)
        found = await self.desk.context(agent, who, Scope(key(task), key(setting)), task_id)
        return Response(msgspec.json.encode(found), media_type="application/json")

    async def preferences(self, _: Agent, agent: AgentName, user: UserId, ended: bool = False) -> Preferences:
        """Those in force, each with its evidence and history. With `ended`, the latest past ones too."""
        who = self.desk.identity.who(agent, user)
        return Preferences(preferences=await self.desk.preferences(who, ended=ended))

    async def state(self, _: Agent, agent: AgentName, user: UserId, statement: Statement) -> Preference:
        """State a preference. It applies at once."""
        return await self.desk.state(agent, self.desk.identity.who(agent, user), statement)

    async def correct(
        self, _: Agent, agent: AgentName, user: UserId, id: str, change: Statement
    ) -> Preference:
        """Change its value, words or scope. From then on it counts as stated."""
        return await self.desk.state(agent, self.desk.identity.who(agent, user), change, id)

    async def remove(self, _: Agent, agent: AgentName, user: UserId, id: str) -> None:
        """Only new evidence can bring it back."""
        await self.desk.remove(agent, self.desk.identity.who(agent, user), id)

    async def export(self, _: Agent, agent: AgentName, user: UserId) -> Export:
        """All that is kept of the user."""
        return await self.desk.export(self.desk.identity.who(agent, user))

    async def erase(self, _: Agent, agent: AgentName, user: UserId) -> None:
        """Erase the user, and answer when it is done."""
        await self.desk.erase(agent, self.desk.identity.who(agent, user))

    async def miner(self, _: Operator, agent: AgentName) -> MinerProject:
        """The miner's settings, and suites for it from what this agent's users have made of its work."""
        suites = Suites()
        async with self.desk.log.database.read() as sql:
            async for page in histories(sql, agent):
                for who, history in page.items():
                    suites.add(who, history)
                if suites.is_full:
                    break
        return MinerProject(settings=self.desk.miner.current, **suites.cases())

    async def discard(self, caller: Operator) -> dict[str, int]:
        """Give up on all parked feedback."""
        caller.check_agent(None)
        return {"discarded": await self.backlog.discard()}
