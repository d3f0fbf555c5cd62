"""Wires the proposer together."""

from functools import partial
from pathlib import Path

from terret_proposer import api, pages
from terret_proposer.application import ProposerService
from terret_proposer.handlers import handle_event
from terret_proposer.projections import CAMPAIGN_INDEX
from terret_proposer.tasks.periodic_expiry import periodic_expiry
from terret_proposer.tasks.run_campaigns import run_campaigns
from terret_runtime.messaging.consumer import each
from terret_runtime.service import Runtime, Service, Wiring
from terret_runtime.settings import Settings
from terret_trials.queue.recordings import expire_recordings


async def wire(runtime: Runtime, settings: Settings) -> Wiring:
    """The proposer's parts, for the host to run. It has no settings beyond those of every service."""
    service = ProposerService(runtime)
    handler = each(partial(handle_event, service))
    return Wiring(
        routers=[api.router(service), pages.router(service)],
        handlers={"gate": handler, "preferences": handler},
        projections=[CAMPAIGN_INDEX],
        checks=[service.trials.problems],
        leader_tasks=[
            partial(run_campaigns, service),
            partial(periodic_expiry, service, settings.keep_unused_s),
            partial(expire_recordings, runtime.database, settings.keep_unused_s),
        ],
    )


SERVICE = Service("proposer", Settings, Path(__file__).parent / "migrations", wire)
