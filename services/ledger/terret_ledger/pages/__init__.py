"""The auditor's pages: what changed, what was live when, and whether the record holds."""

from fastapi import APIRouter

from terret_ledger.application import LedgerService
from terret_ledger.pages import harness, history, verification


def router(service: LedgerService) -> APIRouter:
    """Every page of the ledger."""
    routes = APIRouter()
    for topic in (history, harness, verification):
        routes.include_router(topic.router(service))
    return routes
