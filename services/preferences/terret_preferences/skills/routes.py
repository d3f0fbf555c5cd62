"""Skill choice over HTTP."""

from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends

from terret.model import AgentName
from terret.skills.wire import Amendment, Ask, Chosen, Habits, Offer, Pin
from terret_preferences.routing import EncodedRoute
from terret_runtime.web.auth import Agent, Requires
from terret_runtime.web.principals import Principal

if TYPE_CHECKING:
    from terret_preferences.skills.desk import Skills

Keeper = Annotated[Principal, Depends(Requires("agent", "operator"))]
MAX_OFFER_BYTES = 8 * 2**20


def build(skills: "Skills") -> APIRouter:
    router = APIRouter(prefix="/v1/agents/{agent}", tags=["skills"], route_class=EncodedRoute)

    @router.get("/skills")
    async def get_skills(agent: AgentName, _: Keeper) -> Offer:
        """The agent's skills, and how they are chosen."""
        return await skills.offer(agent)

    @router.put("/skills", max_body_size=MAX_OFFER_BYTES)
    async def set_skills(agent: AgentName, offer: Offer, _: Keeper) -> Offer:
        """Replace them. Habits carry over for the skills that stay."""
        return await skills.set_offer(agent, offer)

    @router.patch("/skills", max_body_size=MAX_OFFER_BYTES)
    async def amend_skills(agent: AgentName, amendment: Amendment, _: Keeper) -> Offer:
        """Withdraw some skills, and add others."""
        return await skills.amend(agent, amendment)

    @router.post("/users/{user}/skills/choose")
    async def choose_skill(agent: AgentName, user: str, ask: Ask, _: Agent) -> Chosen:
        """Choose a skill for a request. Nothing is stored until `skill` feedback rewards it."""
        return await skills.choose(agent, user, ask)

    @router.get("/users/{user}/skills")
    async def get_habits(agent: AgentName, user: str, _: Agent) -> Habits:
        """The user's habit in each domain."""
        return await skills.habits(agent, user)

    @router.put("/users/{user}/skills/pin")
    async def pin_skill(agent: AgentName, user: str, pin: Pin, _: Agent) -> Habits:
        """Make a skill the default whatever the rewards, or with null end that."""
        return await skills.pin(agent, user, pin)

    @router.delete("/users/{user}/skills")
    async def reset_habits(agent: AgentName, user: str, _: Agent, domain: str | None = None) -> Habits:
        """Forget the user's habit and pin in one domain, or in all."""
        return await skills.reset(agent, user, domain)

    return router
