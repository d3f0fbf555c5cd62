from functools import partial
from pathlib import Path

from terret_gate import api, canaries, handlers, pages, queries, webhook, witness
from terret_gate.docket import Docket
from terret_gate.gate import Gate
from terret_gate.projections import PROJECTIONS
from terret_gate.recovery import Recovery
from terret_gate.settings import GateSettings, signing_key
from terret_runtime.messaging.consumer import each
from terret_runtime.service import Runtime, Service, Wiring
from terret_runtime.tasks import Task


async def wire(runtime: Runtime, settings: GateSettings) -> Wiring:
    gate = Gate(runtime)
    recovery = Recovery(gate)
    await recovery.begin()
    leader_tasks: list[Task] = [Docket(gate, settings).run, partial(canaries.watch, gate)]
    if settings.webhook_url and settings.webhook_secret:
        key = signing_key(settings.webhook_secret)
        leader_tasks.append(partial(webhook.deliver, runtime.log, str(settings.webhook_url), key))
    return Wiring(
        routers=[*api.routers(gate), *pages.routers(gate)],
        handlers={"proposer": each(handlers.from_proposer), "preferences": handlers.from_preferences},
        projections=PROJECTIONS,
        leader_tasks=leader_tasks,
        checks=[partial(queries.problems, gate), gate.trials.problems, recovery.problems],
        replica_tasks=[partial(witness.serve, runtime), recovery.run],
    )


SERVICE = Service("gate", GateSettings, Path(__file__).parent / "migrations", wire)
