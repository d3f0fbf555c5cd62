"""The proposer's HTTP API. Its bodies and replies are in `terret.api.proposer`."""

from fastapi import APIRouter

from terret_proposer.api import agents, campaigns
from terret_proposer.application import ProposerService


def router(service: ProposerService) -> APIRouter:
    """Every route of the API."""
    routes = APIRouter()
    routes.include_router(agents.router(service))
    routes.include_router(campaigns.router(service))
    return routes
