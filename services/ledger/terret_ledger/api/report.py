"""The route of a period's report."""

import re
from collections.abc import Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from terret.ledger.pack import Scope
from terret.model import now
from terret_ledger.api.auth import CanSearchHistory
from terret_ledger.api.schemas import ReadableScope
from terret_ledger.application import LedgerService, ReportFormat
from terret_runtime.principals import Principal

MEDIA_TYPES = {"html": "text/html", "csv": "text/csv", "zip": "application/zip"}
CHUNK_BYTES = 2**20
MAX_BYTES_IN_MEMORY = 8 * 2**20


def router(service: LedgerService) -> APIRouter:
    """The report route."""
    routes = APIRouter(tags=["history"])
    content: dict[str, object] = {media_type: {} for media_type in MEDIA_TYPES.values()}

    @routes.get("/report", response_class=Response, responses={200: {"content": content}})
    async def report(
        caller: CanSearchHistory, scope: ReadableScope, format: ReportFormat = "html"
    ) -> Response:
        """A period's report: a page, its changes as CSV, or both with the entries and proofs behind them."""
        return await report_response(service, caller, scope, format)

    return routes


async def report_response(
    service: LedgerService, caller: Principal, scope: Scope, format: ReportFormat
) -> Response:
    """A report as a download. It is written whole first, so that a failure never gives half a file."""
    file = SpooledTemporaryFile(MAX_BYTES_IN_MEMORY)  # noqa: SIM115 (the response closes it)
    try:
        await service.write_report(scope, format, file, shows_others=caller.agents is None)
    except BaseException:
        file.close()
        raise
    headers = download_headers("evidence", scope, format)
    return StreamingResponse(_read_and_close(file), headers=headers, media_type=MEDIA_TYPES[format])


def download_headers(subject: str, scope: Scope, format: ReportFormat) -> dict[str, str]:
    """Name a file by its agents and period, as `evidence-support-2027-01-01-to-2027-02-01.zip`."""
    agents = re.sub(r"[^\w-]+", "_", scope.agent or "all-agents", flags=re.ASCII)[:64]
    since = scope.since[:10] if scope.since else "start"
    until = scope.until[:10] if scope.until else now().date()
    return {"Content-Disposition": f'inline; filename="{subject}-{agents}-{since}-to-{until}.{format}"'}


def _read_and_close(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")
