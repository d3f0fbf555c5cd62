"""Tells the proposer of the preferences that many of an agent's users hold."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select, tuple_

from terret_preferences.domain import SHARING
from terret_preferences.domain.sharing import MIN_USERS, Holding, ShareMostHeld
from terret_preferences.tables import holders
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.telemetry import span


async def share_most_held(transaction: Transaction, recounted: Sequence[Holding]) -> None:
    """Look again at the aspects and tasks whose counts have changed."""
    if not recounted:
        return
    subjects = {(holding.agent, holding.aspect, holding.task) for holding in recounted}
    is_recounted = tuple_(holders.c.agent, holders.c.aspect, holders.c.task).in_(subjects)
    widely_held = select(holders).where(is_recounted, holders.c.users >= MIN_USERS)
    counts: defaultdict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
    for row in await transaction.sql.execute(widely_held):
        counts[row.agent, row.aspect, row.task][row.value] = row.users
    for (agent, aspect, task), users_by_value in counts.items():
        command = ShareMostHeld(agent, aspect, task or None, users_by_value)
        with span("share"):  # a proposal that offers it joins this trace
            await transaction.handle(SHARING, f"shared {agent}", command)
