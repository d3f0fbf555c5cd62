"""The page that says whether the record holds, and gives the evidence for it."""

import sys

from fastapi import APIRouter, Request, Response

from terret.ledger.pack import Scope
from terret_ledger import queries
from terret_ledger.api.auth import CanSearchHistory, CanVerify
from terret_ledger.api.report import report_response
from terret_ledger.api.schemas import ReadableScope
from terret_ledger.application import LedgerService, ReportFormat
from terret_ledger.pages.layout import render
from terret_runtime.web.pages.routing import staff_pages
from terret_runtime.web.pages.site import redirect


def router(service: LedgerService) -> APIRouter:
    """The verification page, and its two forms."""
    routes = staff_pages()

    @routes.get("/verification")
    async def verification(request: Request, caller: CanSearchHistory) -> Response:
        signed = await service.signer.publish()
        breaches = await queries.list_exceptions(service.chain, Scope(caller.agents), limit=sys.maxsize)
        return render(
            service,
            request,
            "verification.html",
            witnessed=service.signer.is_cosigned(signed.head),
            checkpoint=signed.note,
            key=service.signer.keys[-1],
            breaches=breaches.exceptions,
            check=service.chain.last_check,
            losses=service.chain.state.epochs,
            erasures=len(service.chain.state.erasures),
        )

    @routes.post("/verification")
    async def verify(_: CanVerify) -> Response:
        await service.verify()
        return redirect("/ledger/verification")

    @routes.get("/evidence")
    async def evidence(
        caller: CanSearchHistory, scope: ReadableScope, format: ReportFormat = "html"
    ) -> Response:
        return await report_response(service, caller, scope, format)

    return routes
