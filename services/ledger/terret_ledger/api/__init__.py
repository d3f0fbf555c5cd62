"""The ledger's routes, by topic."""

from fastapi import APIRouter

from terret_ledger.api import history, live, maintenance, proofs, report
from terret_ledger.application import LedgerService


def router(service: LedgerService) -> APIRouter:
    """Every route of the ledger's API."""
    routes = APIRouter(prefix="/v1")
    for topic in (live, history, proofs, report, maintenance):
        routes.include_router(topic.router(service))
    return routes
