"""A chooser's skills and memory as rows. A replica keeps nothing of a user between requests."""

import hashlib
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from cachetools import LRUCache
from sqlalchemy import Executable, bindparam, literal, select, tuple_, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.skills import Offer
from terret.errors import NotFound
from terret.skills import ChatModel, Chooser
from terret.skills.memory import Crowd, Memory
from terret_preferences.tables import skill_crowds, skill_habits, skill_offers
from terret_runtime.database import upsert

CACHED_CHOOSERS = 256

HabitRows = dict[tuple[str, str], bytes]
"""Stored habits, by `who` and domain."""
CrowdRows = dict[str, bytes]
"""What all of an agent's users have taught, by domain."""


def _memory_query(one_domain: bool) -> Executable:
    """All that a chooser needs, as rows of (kind, who, domain, state), read at one moment."""
    nobody = literal("")
    offer = select(literal("offer"), nobody, nobody, skill_offers.c.digest).where(
        skill_offers.c.agent == bindparam("agent")
    )
    own = select(literal("habit"), skill_habits.c.who, skill_habits.c.domain, skill_habits.c.state)
    own = own.where(skill_habits.c.who.in_(bindparam("whos")))
    shared = select(literal("crowd"), nobody, skill_crowds.c.domain, skill_crowds.c.state)
    shared = shared.where(skill_crowds.c.agent == bindparam("agent"))
    if one_domain:
        own = own.where(skill_habits.c.domain == bindparam("domain"))
        shared = shared.where(skill_crowds.c.domain == bindparam("domain"))
    return union_all(offer, own, shared)


_MEMORY_QUERIES = {one_domain: _memory_query(one_domain) for one_domain in (False, True)}


class SkillStore:
    """Loads and saves agents' skills and users' habits."""

    def __init__(self, chat: ChatModel | None) -> None:
        self._chat = chat
        self._choosers: LRUCache[str, tuple[bytes, Chooser]] = LRUCache(CACHED_CHOOSERS)
        """By agent, with the digest of the offer that each was made from. Their memories are empty."""

    async def offer(self, sql: AsyncConnection, agent: str) -> Offer:
        """An agent's offer, which is empty until it has one."""
        body = await sql.scalar(select(skill_offers.c.body).where(skill_offers.c.agent == agent))
        return Offer.model_validate_json(body) if body else Offer(domains={})

    async def is_declared(self, sql: AsyncConnection, agent: str) -> bool:
        """Whether the agent has stated its skills, and they are not just those that its feedback named."""
        return bool(await sql.scalar(select(skill_offers.c.declared).where(skill_offers.c.agent == agent)))

    async def set_offer(self, sql: AsyncConnection, agent: str, offer: Offer, declared: bool = True) -> None:
        """Replace an agent's offer."""
        body = offer.model_dump_json(exclude_defaults=True).encode()
        row = {"agent": agent, "digest": hashlib.sha256(body).digest(), "body": body, "declared": declared}
        await upsert(sql, skill_offers, [row])

    async def chooser(
        self, sql: AsyncConnection, agent: str, whos: Collection[str], domain: str | None = None
    ) -> Chooser:
        """The agent's chooser, which remembers these users: in every domain, or at least in the one given."""
        digest, chooser = self._choosers.get(agent) or (b"", None)
        one_domain = chooser is not None and domain in chooser.skills
        values = {"agent": agent, "whos": list(whos), "domain": domain}
        rows = (await sql.execute(_MEMORY_QUERIES[one_domain], values)).all()
        current = next((state for kind, _, _, state in rows if kind == "offer"), None)
        if current is None:
            raise NotFound(
                f"The agent {agent} has no skills yet. PUT them at /preferences/v1/agents/{agent}/skills."
            )
        if chooser is None or current != digest:
            await self._prepare(sql, agent)
            return await self.chooser(sql, agent, whos, domain)
        memory = Memory(chooser.options.estimator, chooser.options.shared)
        for kind, who, name, state in rows:
            if kind == "habit":
                memory.habits.setdefault(who, {})[name] = memory.habit_class.load(state)
            elif kind == "crowd":
                memory.crowds[name] = Crowd.load(state)
        return chooser.over(memory)

    @asynccontextmanager
    async def changing(
        self, sql: AsyncConnection, agent: str, whos: Collection[str]
    ) -> AsyncIterator[Chooser]:
        """A chooser whose changes are stored. The transaction must be one that runs alone."""
        chooser = await self.chooser(sql, agent, whos)
        old_habits, old_crowds = _rows(chooser.memory)
        yield chooser
        new_habits, new_crowds = _rows(chooser.memory)
        await _save_habits(sql, agent, old_habits, new_habits)
        await _save_crowds(sql, agent, old_crowds, new_crowds)

    async def agent_of(self, sql: AsyncConnection, who: str) -> str | None:
        """A user's agent, if they have any habit."""
        agent: str | None = await sql.scalar(
            select(skill_habits.c.agent).where(skill_habits.c.who == who).limit(1)
        )
        return agent

    async def _prepare(self, sql: AsyncConnection, agent: str) -> None:
        row = (await sql.execute(select(skill_offers).where(skill_offers.c.agent == agent))).one()
        offer = Offer.model_validate_json(row.body)
        options = offer.model_dump(exclude={"domains"})
        self._choosers[agent] = row.digest, Chooser(offer.domains, chat=self._chat, **options)


def _rows(memory: Memory) -> tuple[HabitRows, CrowdRows]:
    by_user, by_domain = memory.dump()
    habits = {(who, domain): state for who, own in by_user.items() for domain, state in own.items()}
    return habits, by_domain


async def _save_habits(sql: AsyncConnection, agent: str, old: HabitRows, new: HabitRows) -> None:
    changed = new.items() - old.items()
    rows = [
        {"who": who, "domain": domain, "agent": agent, "state": state} for (who, domain), state in changed
    ]
    await upsert(sql, skill_habits, rows)
    if gone := old.keys() - new.keys():
        await sql.execute(
            skill_habits.delete().where(tuple_(skill_habits.c.who, skill_habits.c.domain).in_(gone))
        )


async def _save_crowds(sql: AsyncConnection, agent: str, old: CrowdRows, new: CrowdRows) -> None:
    changed = new.items() - old.items()
    rows = [{"agent": agent, "domain": domain, "state": state} for domain, state in changed]
    await upsert(sql, skill_crowds, rows)
    if gone := old.keys() - new.keys():
        await sql.execute(
            skill_crowds.delete().where(skill_crowds.c.agent == agent, skill_crowds.c.domain.in_(gone))
        )
