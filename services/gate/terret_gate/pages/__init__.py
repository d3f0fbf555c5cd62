"""The reviewer's pages: the queue, a change with its evidence, and the controls of a release."""

from fastapi import APIRouter

from terret_gate.application import GateService
from terret_gate.pages import forms, reading


def router(service: GateService) -> APIRouter:
    """All of the pages' routes."""
    routes = APIRouter()
    for topic in (reading, forms):
        routes.include_router(topic.router(service))
    return routes
