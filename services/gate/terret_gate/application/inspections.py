"""Letting a person read held-out runs, on the record."""

from terret.api.gate.inspections import Inspection, InspectionRequest
from terret.errors import Forbidden
from terret.events import Actor
from terret_gate.application import GateService
from terret_gate.application.screening import screen
from terret_gate.domain import INSPECTIONS, inspections_stream
from terret_gate.domain.commands import RecordInspection
from terret_gate.judging.inspection import read_changed_cases


async def inspect(
    service: GateService, name: str, id: str, actor: Actor, request: InspectionRequest
) -> Inspection:
    """One page of a verdict's fixed and broken cases. The reading is committed before it is returned."""
    if actor.machine:
        raise Forbidden("Only a person may read held-out runs.")
    store = service.store
    page = await read_changed_cases(store, name, id, request)
    command = RecordInspection(name, actor, request.reason, id, len(page.cases))
    agent = await store.agent(name)
    async with store.database.read() as sql:
        await screen(sql, agent, command)  # raises where the reason holds a case
    await store.log.handle(INSPECTIONS, inspections_stream(name), command)
    return page
