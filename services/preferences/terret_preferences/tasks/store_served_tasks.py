"""Stores which arm of a trial each task got."""

from terret_preferences.application import PreferenceService
from terret_runtime.tasks import run_every

FLUSH_S = 0.5


async def store_served_tasks(service: PreferenceService) -> None:
    """Store what `context` has served, soon enough for feedback that reaches another replica."""
    await run_every(FLUSH_S, service.served_tasks.flush)
