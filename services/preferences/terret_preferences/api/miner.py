"""Exporting a project that improves the miner."""

from fastapi import APIRouter

from terret.api.preferences import MinerProject, Reread, Rereading
from terret_preferences.api.auth import CanExportMiner
from terret_preferences.api.routing import AGENT_PATH, AgentName, EncodedRoute
from terret_preferences.application import PreferenceService


def router(service: PreferenceService) -> APIRouter:
    """The routes for the miner."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["preferences"], route_class=EncodedRoute)

    @routes.get("/miner")
    async def miner(_: CanExportMiner, agent: AgentName) -> MinerProject:
        """The miner's settings, and suites for it from what this agent's users have made of its work."""
        return await service.mining.project(agent)

    @routes.post("/miner/readings")
    async def reread(_: CanExportMiner, agent: AgentName, asked: Rereading) -> Reread:
        """Have the reader model read a stored message again, with another prompt. Only the result is told."""
        return await service.mining.reread(agent, asked)

    return routes
