"""The pages of changes and entries."""

import sys
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from terret.api.ledger import ChangeFlag, ChangeState
from terret_ledger import queries
from terret_ledger.api.schemas import After, ReadableAgent, ReadableScope, TextFilter
from terret_ledger.application import LedgerService
from terret_ledger.pages.layout import ROWS_PER_PAGE, render
from terret_ledger.report.page import describe_measurement
from terret_runtime.web.pages.routing import staff_pages


def router(service: LedgerService) -> APIRouter:
    """The history pages."""
    routes = staff_pages()
    chain = service.chain

    @routes.get("/")
    async def changes(
        request: Request,
        scope: ReadableScope,
        state: ChangeState | None = None,
        flag: ChangeFlag | None = None,
        skip: Annotated[int, Query(ge=0)] = 0,
    ) -> Response:
        newest = await queries.newest_changes(chain, scope, state, flag, skip + ROWS_PER_PAGE + 1)
        breaches = await queries.list_exceptions(chain, scope, limit=sys.maxsize)
        return render(
            service,
            request,
            "changes.html",
            changes=newest,
            breaches=breaches.exceptions,
            states=get_args(ChangeState),
            flags=get_args(ChangeFlag),
            skip=skip,
        )

    @routes.get("/changes/{id}")
    async def change(request: Request, id: str, agent: ReadableAgent) -> Response:
        trace = await queries.trace_change(chain, id, agent)
        return render(service, request, "change.html", change=trace, describe=describe_measurement)

    @routes.get("/entries")
    async def entries(
        request: Request,
        scope: ReadableScope,
        type: TextFilter = None,
        actor: TextFilter = None,
        after: After = -1,
    ) -> Response:
        found = await queries.list_entries(chain, scope, type, actor, after=after, limit=ROWS_PER_PAGE)
        return render(service, request, "entries.html", found=found)

    return routes
