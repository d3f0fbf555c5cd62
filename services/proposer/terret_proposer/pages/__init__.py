"""The author's pages: campaigns as they run, and the dev runs behind a weakness."""

from fastapi import APIRouter

from terret_proposer.application import ProposerService
from terret_proposer.pages import campaigns, runs


def router(service: ProposerService) -> APIRouter:
    """Every page of the proposer."""
    routes = APIRouter()
    routes.include_router(campaigns.router(service))
    routes.include_router(runs.router(service))
    return routes
