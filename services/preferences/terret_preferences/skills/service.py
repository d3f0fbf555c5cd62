"""What the service does with skills, whether it is asked over HTTP or NATS."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace
from prometheus_client import Counter
from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.concurrency import run_in_threadpool

from terret import feedback
from terret.api.skills import Amendment, Ask, DetailedChoice, Habits, Offer, Pin
from terret.errors import Invalid, NotFound
from terret.skills import ChatModel, Choice, Chooser
from terret.skills.catalogue import Catalogue
from terret.skills.choice import Receipt
from terret.skills.replies import as_reply, read_receipt
from terret_preferences.identity import User
from terret_preferences.skills.store import SkillStore
from terret_runtime.database import Database

CHOICES = Counter("terret_skill_choices", "Skills that were chosen.", ["reason"])
UNKNOWN = Counter("terret_skill_feedback_unknown", "Feedback on a skill that its agent does not offer.")

MAX_DISCOVERED = 500

Rewards = Sequence[tuple[str, feedback.Skill]]
"""Each with its user's `who`."""


class SkillService:
    """Keeps each agent's skills, chooses among them, and learns each user's habits."""

    def __init__(self, database: Database, chat: ChatModel | None) -> None:
        self._database = database
        self._store = SkillStore(chat)

    async def offer(self, agent: str) -> Offer:
        """An agent's skills, and how they are chosen."""
        async with self._database.read() as sql:
            return await self._store.offer(sql, agent)

    async def set_offer(self, agent: str, offer: Offer) -> Offer:
        """Replace an agent's skills."""
        offer = _with_skills(offer, Catalogue(offer.domains))
        async with self._database.write() as sql:
            await self._store.set_offer(sql, agent, offer)
        return offer

    async def amend(self, agent: str, amendment: Amendment) -> Offer:
        """Withdraw some of an agent's skills, and add others."""
        async with self._database.write() as sql:
            offer = await self._store.offer(sql, agent)
            catalogue = Catalogue(offer.domains)
            for domain, skills in amendment.withdraw.items():
                catalogue = catalogue.without(domain, skills)
            offer = _with_skills(offer, catalogue.adding(amendment.add))
            await self._store.set_offer(sql, agent, offer)
        return offer

    async def choose(self, user: User, ask: Ask) -> DetailedChoice:
        """Choose a skill for a request. Nothing is stored."""
        async with self._database.read() as sql:
            chooser = await self._store.chooser(sql, user.agent, [user.who], ask.domain)
        choice = await run_in_threadpool(
            chooser.choose, user.who, ask.query, ask.domain, threshold=ask.threshold
        )
        CHOICES.labels(choice.reason).inc()
        return as_reply(choice, chooser.memory.habit_class)

    async def habits(self, user: User) -> Habits:
        """A user's habit in each domain. There are none while their agent has no skills."""
        async with self._database.read() as sql:
            try:
                chooser = await self._store.chooser(sql, user.agent, [user.who])
            except NotFound:
                return Habits(habits=[])
        return Habits(habits=chooser.habits(user.who))

    async def pin(self, user: User, pin: Pin) -> Habits:
        """Make a skill a user's default in its domain, or end that."""
        async with (
            self._database.write() as sql,
            self._store.changing(sql, user.agent, [user.who]) as chooser,
        ):
            chooser.pin(user.who, pin.domain, pin.skill)
        return Habits(habits=chooser.habits(user.who))

    async def reset(self, user: User, domain: str | None) -> Habits:
        """Forget a user's habit and pin in one domain, or in all."""
        async with (
            self._database.write() as sql,
            self._store.changing(sql, user.agent, [user.who]) as chooser,
        ):
            chooser.reset(user.who, domain)
        return Habits(habits=chooser.habits(user.who))

    async def learn(self, sql: AsyncConnection, rewards: Rewards) -> None:
        """Learn from feedback that has not been seen before, in a transaction that runs alone."""
        by_agent = defaultdict(list)
        for who, reward in rewards:
            by_agent[reward.agent].append((who, reward))
        for agent, its_rewards in by_agent.items():
            await self._discover(sql, agent, its_rewards)
            with suppress(NotFound):
                async with self._store.changing(sql, agent, {who for who, _ in its_rewards}) as chooser:
                    for who, reward in its_rewards:
                        _learn(chooser, who, reward)

    async def export(self, sql: AsyncConnection, who: str) -> list[Any]:
        """A user's habits. Of one in a domain that is no longer offered, only the totals can be read."""
        agent = await self._store.agent_of(sql, who)
        if agent is None:
            return []
        chooser = await self._store.chooser(sql, agent, [who])
        offered = [summary.model_dump() for summary in chooser.habits(who)]
        withdrawn = [
            {"domain": name, "withdrawn": True, "tries": sum(habit.tries), "rewards": sum(habit.rewards)}
            for name, habit in chooser.memory.habits.get(who, {}).items()
            if name not in chooser.skills
        ]
        return offered + withdrawn

    async def erase(self, sql: AsyncConnection, who: str) -> None:
        """Delete a user's habits, and take their part out of what their agent's users share."""
        if agent := await self._store.agent_of(sql, who):
            async with self._store.changing(sql, agent, [who]) as chooser:
                chooser.erase(who)

    async def _discover(self, sql: AsyncConnection, agent: str, rewards: Rewards) -> None:
        """Until an agent declares its skills, they are those that its feedback names."""
        if await self._store.is_declared(sql, agent):
            return
        offer = await self._store.offer(sql, agent)
        known = Catalogue(offer.domains)
        catalogue = known
        for domain, skill in _named_skills(rewards):
            if sum(map(len, catalogue.skills.values())) >= MAX_DISCOVERED:
                break
            with suppress(Invalid):  # a name or a number of skills past the limits
                catalogue = catalogue.including(domain, skill)
        if catalogue is not known:
            await self._store.set_offer(sql, agent, _with_skills(offer, catalogue), declared=False)


def _named_skills(rewards: Rewards) -> list[tuple[str, str]]:
    """Each domain and skill that the feedback names, once and in order."""
    named = []
    for _, reward in rewards:
        named.append((reward.domain, reward.skill))
        if reward.wanted:
            named.append((reward.domain, reward.wanted))
    return list(dict.fromkeys(named))


def _with_skills(offer: Offer, catalogue: Catalogue) -> Offer:
    return offer.model_copy(update={"domains": catalogue.skills})


def _learn(chooser: Chooser, who: str, reward: feedback.Skill) -> None:
    receipt = Receipt()
    with suppress(Invalid):  # the reward is worth having without it
        receipt = read_receipt(reward.receipt) if reward.receipt else receipt
    receipt = replace(receipt, forced=receipt.forced or bool(reward.named))
    domain = reward.domain
    skill = reward.skill
    try:
        found = chooser.catalogue.domain(domain)
        domain = found.name
        skill = found.names[found.index(skill)]
    except NotFound:
        UNKNOWN.inc()
    choice = Choice(who, domain, skill, "named" if reward.named else "habit", receipt)
    try:
        chooser.learn(choice, reward.reward, wanted=reward.wanted)
    except Invalid:  # the wanted skill is unknown, but the chosen one was still wrong
        UNKNOWN.inc()
        chooser.learn(choice, reward.reward or 0.0)
