"""What every page of the ledger shows."""

from typing import Any

from fastapi import Request, Response

from terret_ledger import queries
from terret_ledger.application import LedgerService
from terret_ledger.descriptions import phrases
from terret_runtime.web.pages.site import page

ROWS_PER_PAGE = 50


def render(service: LedgerService, request: Request, template: str, **values: Any) -> Response:
    """A page, with the chain's health and the agents that the caller may see."""
    caller = request.scope["caller"].acting_as(["auditor"])
    agents = [name for name in queries.agent_names(service.chain) if caller.covers(name)]
    health = queries.health(service.chain)
    return page(
        request, template, health=health, agents=agents, listed=ROWS_PER_PAGE, phrases=phrases, **values
    )
