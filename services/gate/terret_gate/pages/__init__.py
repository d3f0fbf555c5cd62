"""The reviewer's pages: an agent with its releases, a change with its evidence, and the runs behind that."""

from fastapi import APIRouter

from terret_gate.application import GateService
from terret_gate.pages import agents, changes, inspections, rollbacks


def router(service: GateService) -> APIRouter:
    """All of the pages' routes."""
    routes = APIRouter()
    for topic in (agents, changes, inspections, rollbacks):
        routes.include_router(topic.router(service))
    return routes
