"""Skill choice over HTTP."""

from fastapi import APIRouter

from terret.api.skills import Amendment, Ask, DetailedChoice, Habits, Offer, Pin
from terret_preferences.api.auth import CanActForUsers, CanManageSkills
from terret_preferences.api.routing import AGENT_PATH, AgentName, EncodedRoute
from terret_preferences.application import PreferenceService

MAX_OFFER_BYTES = 8 * 2**20


def router(service: PreferenceService) -> APIRouter:
    """The routes for an agent's skills, and its users' habits with them."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["skills"], route_class=EncodedRoute)

    @routes.get("/skills")
    async def get_skills(_: CanManageSkills, agent: AgentName) -> Offer:
        """The agent's skills, and how they are chosen."""
        return await service.skills.offer(agent)

    @routes.put("/skills", max_body_size=MAX_OFFER_BYTES)
    async def set_skills(_: CanManageSkills, agent: AgentName, offer: Offer) -> Offer:
        """Replace the agent's skills. Habits carry over for the skills that stay."""
        return await service.skills.set_offer(agent, offer)

    @routes.patch("/skills", max_body_size=MAX_OFFER_BYTES)
    async def amend_skills(_: CanManageSkills, agent: AgentName, amendment: Amendment) -> Offer:
        """Withdraw some skills, and add others."""
        return await service.skills.amend(agent, amendment)

    @routes.post("/users/{user}/skills/choose")
    async def choose_skill(_: CanActForUsers, agent: AgentName, user: str, ask: Ask) -> DetailedChoice:
        """Choose a skill for a request. Nothing is stored until `skill` feedback rewards it."""
        return await service.skills.choose(service.user(agent, user), ask)

    @routes.get("/users/{user}/skills")
    async def get_habits(_: CanActForUsers, agent: AgentName, user: str) -> Habits:
        """The user's habit in each domain."""
        return await service.skills.habits(service.user(agent, user))

    @routes.put("/users/{user}/skills/pin")
    async def pin_skill(_: CanActForUsers, agent: AgentName, user: str, pin: Pin) -> Habits:
        """Make a skill the default whatever the rewards, or with null end that."""
        return await service.skills.pin(service.user(agent, user), pin)

    @routes.delete("/users/{user}/skills")
    async def reset_habits(
        _: CanActForUsers, agent: AgentName, user: str, domain: str | None = None
    ) -> Habits:
        """Forget the user's habit and pin in one domain, or in all."""
        return await service.skills.reset(service.user(agent, user), domain)

    return routes
