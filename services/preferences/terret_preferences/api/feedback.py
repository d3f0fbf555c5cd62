"""Sending feedback over HTTP, and discarding what is parked."""

from collections.abc import Sequence

from fastapi import APIRouter, Request, Response

from terret import feedback as wire
from terret.api.preferences import Discarded, Taken
from terret.errors import Invalid
from terret_preferences.api.auth import CanDiscardFeedback, CanSendFeedback
from terret_preferences.api.routing import EncodedRoute
from terret_preferences.application import PreferenceService
from terret_preferences.ingest.decode import RawFeedback
from terret_preferences.ingest.store import Receipt

MAX_BODY_BYTES = 16 * 2**20
MAX_FAULTS_NAMED = 10
# The body is not typed, since a bad event must be parked and must not fail its batch.
REQUEST_BODY = {
    "required": True,
    "content": {
        wire.CONTENT_TYPE: {"schema": {"type": "object"}},
        wire.BATCH_CONTENT_TYPE: {"schema": {"type": "array", "items": {"type": "object"}}},
        "application/json": {"schema": {"type": ["object", "array"]}},
    },
}


def router(service: PreferenceService) -> APIRouter:
    """The routes for feedback."""
    routes = APIRouter(tags=["preferences"], route_class=EncodedRoute)

    @routes.post(
        "/v1/feedback",
        status_code=202,
        max_body_size=MAX_BODY_BYTES,
        openapi_extra={"requestBody": REQUEST_BODY},
    )
    async def feedback(
        request: Request, response: Response, caller: CanSendFeedback, wait: bool = False
    ) -> Taken:
        """Take one CloudEvent or a batch. Bad events are parked and named, and the others are still taken."""
        body = await request.body()
        batch = wire.split(body)
        if batch is None:
            messages = [RawFeedback(body, dict(request.headers))]
        else:
            messages = [RawFeedback(payload) for payload in batch]
        receipts = await service.take_feedback(messages, agents=caller.agents, wait=wait)
        _raise_faults(receipts, is_batch=batch is not None)
        new = {index: receipt.id for index, receipt in enumerate(receipts) if receipt.new and receipt.id}
        if not wait:
            return Taken(taken=len(new), repeated=len(receipts) - len(new))
        response.status_code = 200
        return Taken(
            taken=len(new), repeated=len(receipts) - len(new), wishes=await service.queries.wishes(new)
        )

    @routes.delete("/v1/parked/feedback")
    async def discard(_: CanDiscardFeedback) -> Discarded:
        """Give up on all parked feedback."""
        return await service.discard_parked_feedback()

    return routes


def _raise_faults(receipts: Sequence[Receipt], *, is_batch: bool) -> None:
    faults = [(index, receipt.fault) for index, receipt in enumerate(receipts) if receipt.fault]
    if not faults:
        return
    if not is_batch:
        [(_, fault)] = faults
        raise Invalid(fault)
    named = " ".join(f"Event {index}: {fault}" for index, fault in faults[:MAX_FAULTS_NAMED])
    stored = len(receipts) - len(faults)
    raise Invalid(f"{named} {len(faults):,} parked; the other {stored:,} are stored.")
