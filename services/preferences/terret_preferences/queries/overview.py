"""What an operator sees of each agent's users: counts, and none of anyone's words."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret_preferences.domain.sharing import MIN_USERS
from terret_preferences.tables import counts, holders, skill_habits, skill_offers


class WidelyHeld(NamedTuple):
    """A value of a known aspect that many users have stated or confirmed."""

    aspect: str
    value: str
    task: str
    users: int


@dataclass
class Overview:
    """One agent's counts."""

    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By a `Count`'s kind and name."""
    widely_held: list[WidelyHeld] = field(default_factory=list)
    skills: int = 0
    domains: int = 0
    users_with_habits: int = 0


async def overviews(sql: AsyncConnection) -> dict[str, Overview]:
    """Each agent's overview, by name, but for the size of its catalogue of skills."""
    found: defaultdict[str, Overview] = defaultdict(Overview)
    for row in await sql.execute(select(counts)):
        found[row.agent].counts[row.kind][row.name] = row.total
    widely_held = select(holders).where(holders.c.users >= MIN_USERS).order_by(holders.c.users.desc())
    for row in await sql.execute(widely_held):
        found[row.agent].widely_held.append(WidelyHeld(row.aspect, row.value, row.task, row.users))
    by_agent = select(skill_habits.c.agent, func.count(skill_habits.c.who.distinct())).group_by("agent")
    for agent, users in await sql.execute(by_agent):
        found[agent].users_with_habits = users
    agents = {*found, *await sql.scalars(select(skill_offers.c.agent))}
    return {agent: found[agent] for agent in sorted(agents)}
