"""Routes to export, verify and erase."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from terret.api.ledger import ChainHealth, Erasure, ErasureRequest
from terret_ledger.api.auth import CanErase, CanExport, CanVerify, check_entry_access
from terret_ledger.api.schemas import Index, Size
from terret_ledger.application import LedgerService


def router(service: LedgerService) -> APIRouter:
    """The maintenance routes."""
    routes = APIRouter(tags=["upkeep"])

    @routes.get("/export", response_class=Response, responses={200: {"content": {"application/jsonl": {}}}})
    async def export(_: CanExport, size: Size | None = None, start: Size = 0) -> Response:
        """The entries from `start` up to `size`, or all, as they are stored: the receiver verifies them."""
        return StreamingResponse(await service.export(size, start), media_type="application/jsonl")

    @routes.get("/verification")
    async def verification(_: CanVerify) -> ChainHealth:
        """Whether any check has found the chain broken, and where."""
        return await service.health()

    @routes.post("/verification")
    async def verify(_: CanVerify) -> ChainHealth:
        """Check all history now. If it verifies again after a repair, appends resume."""
        return await service.verify()

    @routes.post("/entries/{index}/erase")
    async def erase(caller: CanErase, index: Index, erasure: ErasureRequest) -> Erasure:
        """Erase an entry's body, on the record. Every proof still holds."""
        await check_entry_access(service, caller, index)
        return await service.erase(index, caller.actor, erasure)

    return routes
