"""Deletes raw feedback when its time is up."""

from functools import partial

from terret_preferences.erasure import expire
from terret_runtime.database import Database
from terret_runtime.tasks import run_every

DAY_S = 86_400
LONGEST_PAUSE_S = 60
SHORTEST_PAUSE_S = 0.1


async def expire_feedback(database: Database, retention_days: float) -> None:
    """Look every minute, or more often if feedback is kept only briefly."""
    retention_s = retention_days * DAY_S
    pause_s = min(LONGEST_PAUSE_S, max(retention_s / 2, SHORTEST_PAUSE_S))
    await run_every(pause_s, partial(expire, database, retention_s))
