"""The pages of changes and entries, and what they show as CSV."""

import asyncio
import sys
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response

from terret.api.ledger import ChangeFlag, ChangeKind, ChangeOutcome, ListedEntry
from terret.errors import Refused
from terret_ledger import queries
from terret_ledger.api.report import download_headers
from terret_ledger.api.schemas import (
    MAX_INDEX,
    After,
    ReadableAgent,
    ReadableScope,
    WantedChanges,
    WantedEntries,
)
from terret_ledger.application import LedgerService
from terret_ledger.descriptions.changes import FLAG_MEANINGS
from terret_ledger.pages.layout import ROWS_PER_PAGE, render
from terret_ledger.queries.changes import changes_in
from terret_ledger.queries.filters import entry_titles
from terret_ledger.report.spreadsheets import changes_csv, entries_csv
from terret_runtime.web.pages.routing import staff_pages

ENTRIES_PER_READ = 1_000
MAX_EXPORTED_ENTRIES = 100_000


def router(service: LedgerService) -> APIRouter:
    """The history pages."""
    routes = staff_pages()
    chain = service.chain

    @routes.get("/")
    async def changes(
        request: Request,
        scope: ReadableScope,
        wanted: WantedChanges,
        skip: Annotated[int, Query(ge=0, le=MAX_INDEX)] = 0,
    ) -> Response:
        newest = await queries.newest_changes(chain, scope, wanted, skip, ROWS_PER_PAGE + 1)
        breaches = await queries.list_exceptions(chain, scope, limit=sys.maxsize)
        return render(
            service,
            request,
            "changes.html",
            changes=newest,
            breaches=breaches.exceptions,
            kinds=get_args(ChangeKind),
            outcomes=get_args(ChangeOutcome),
            flags=get_args(ChangeFlag),
            meanings=FLAG_MEANINGS,
            skip=skip,
        )

    @routes.get("/changes.csv")
    async def export_changes(scope: ReadableScope, wanted: WantedChanges) -> Response:
        async with chain.held_at_head():
            state = chain.state
            found = list(changes_in(chain, scope, wanted, newest_first=True))
        table = await asyncio.to_thread(changes_csv, found, state)
        return Response(table, media_type="text/csv", headers=download_headers("changes", scope, "csv"))

    @routes.get("/changes/{id}")
    async def change(request: Request, id: str, agent: ReadableAgent) -> Response:
        return render(service, request, "change.html", change=await queries.trace_change(chain, id, agent))

    @routes.get("/entries")
    async def entries(
        request: Request, scope: ReadableScope, wanted: WantedEntries, after: After = -1
    ) -> Response:
        found = await queries.list_entries(chain, scope, wanted, after, ROWS_PER_PAGE)
        return render(service, request, "entries.html", found=found, wanted=wanted, titles=entry_titles())

    @routes.get("/entries.csv")
    async def export_entries(scope: ReadableScope, wanted: WantedEntries) -> Response:
        found: list[ListedEntry] = []
        after: int | None = -1
        while after is not None:
            page = await queries.list_entries(chain, scope, wanted, after, ENTRIES_PER_READ)
            found += [entry.model_copy(update={"body": None}) for entry in page.entries]  # bodies are large
            after = page.next
            if page.alarm:
                raise Refused(f"The chain is broken, so the file could lack entries. {page.alarm}")
            if len(found) > MAX_EXPORTED_ENTRIES:
                raise Refused(f"Over {MAX_EXPORTED_ENTRIES:,} entries match. Choose a shorter period.")
        table = await asyncio.to_thread(entries_csv, found)
        subject = "interventions" if wanted.interventions else "entries"
        return Response(table, media_type="text/csv", headers=download_headers(subject, scope, "csv"))

    return routes
