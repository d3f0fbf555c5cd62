"""The gate's HTTP API, one module a topic."""

from fastapi import APIRouter

from terret_gate.api import agents, changes, code, identity, projects, releases
from terret_gate.application import GateService


def router(service: GateService) -> APIRouter:
    """All of the API's routes."""
    routes = APIRouter()
    for topic in (agents, changes, code, identity, projects, releases):
        routes.include_router(topic.router(service))
    return routes
