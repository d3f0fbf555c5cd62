"""The HTTP API."""

from fastapi import APIRouter

from terret_preferences.api import feedback, miner, preferences, skills, users
from terret_preferences.application import PreferenceService


def router(service: PreferenceService) -> APIRouter:
    """Every route of the API."""
    routes = APIRouter()
    for topic in (feedback, preferences, users, miner, skills):
        routes.include_router(topic.router(service))
    return routes
