"""The web pages: a user's own, the way to it, and counts for staff."""

from fastapi import APIRouter

from terret_preferences.application import PreferenceService
from terret_preferences.pages import home, me, visits


def router(service: PreferenceService) -> APIRouter:
    """Every page."""
    routes = APIRouter()
    routes.include_router(home.router(service))
    routes.include_router(visits.router())
    routes.include_router(me.router(service))
    return routes
