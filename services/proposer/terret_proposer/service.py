from functools import partial
from pathlib import Path

from terret_proposer import api, conductor, handlers, pages, projections
from terret_proposer.proposer import Proposer
from terret_runtime.messaging.consumer import each
from terret_runtime.service import Runtime, Service, Wiring
from terret_runtime.settings import Settings


async def wire(runtime: Runtime, settings: Settings) -> Wiring:
    proposer = Proposer(runtime)
    return Wiring(
        routers=[api.agent_routes(proposer), api.campaign_routes(proposer), pages.router(proposer)],
        handlers=dict.fromkeys(("gate", "preferences"), each(handlers.hear)),
        projections=[projections.INDEX],
        checks=[proposer.trials.problems],
        leader_tasks=[partial(conductor.conduct, proposer)],
    )


SERVICE = Service("proposer", Settings, Path(__file__).parent / "migrations", wire)
