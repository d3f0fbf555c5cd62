"""The leader's task that deletes old versions and dev runs."""

import time

from terret_proposer.application import ProposerService
from terret_proposer.application.expiry import expire
from terret_runtime.tasks import run_every
from terret_trials.queue.recordings import EXPIRE_EVERY_S


async def periodic_expiry(service: ProposerService, keep_s: float) -> None:
    """Now and then, delete what no campaign has used for `keep_s`."""
    await run_every(EXPIRE_EVERY_S, lambda: expire(service, time.time() - keep_s))
