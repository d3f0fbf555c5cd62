"""Exporting a project that improves the miner."""

from fastapi import APIRouter

from terret.api.preferences import MinerProject
from terret_preferences.api.auth import CanExportMiner
from terret_preferences.api.routing import AGENT_PATH, AgentName, EncodedRoute
from terret_preferences.application import PreferenceService


def router(service: PreferenceService) -> APIRouter:
    """The route for the miner."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["preferences"], route_class=EncodedRoute)

    @routes.get("/miner")
    async def miner(_: CanExportMiner, agent: AgentName) -> MinerProject:
        """The miner's settings, and suites for it from what this agent's users have made of its work."""
        return await service.queries.miner_project(agent)

    return routes
