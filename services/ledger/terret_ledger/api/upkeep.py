from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from terret.errors import Invalid
from terret.ledger.entry import encode
from terret.model import Model
from terret_ledger import store
from terret_ledger.api.parameters import AuditorOfAll, Index, Size
from terret_ledger.api.proofs import entry_for
from terret_ledger.ledger import Ledger
from terret_ledger.scan import Health, health, scan
from terret_runtime.web.auth import Operator, Requires
from terret_runtime.web.principals import Principal

Overseer = Annotated[Principal, Depends(Requires("auditor", "operator"))]


class Erasure(Model):
    reason: str = Field(min_length=1, max_length=2_000, pattern=r"\S")
    ref: str | None = Field(None, max_length=500)


def router(ledger: Ledger) -> APIRouter:
    routes, chain = APIRouter(prefix="/v1", tags=["upkeep"]), ledger.chain

    @routes.get("/export", response_class=Response, responses={200: {"content": {"application/jsonl": {}}}})
    async def export(_: AuditorOfAll, size: Size | None = None) -> Response:
        """The first `size` entries, or all, as they are stored: the receiver verifies them."""
        head = await chain.refresh()
        if size is not None and size > head.size:
            raise Invalid(f"The log has only {head.size:,} entries.")

        async def lines() -> AsyncIterator[bytes]:
            async for rows in store.read_all(chain.database, head.size if size is None else size):
                await chain.rule_out_late_erasure(head, rows)
                yield b"".join(encode(store.line_of(row)) + b"\n" for row in rows)

        return StreamingResponse(lines(), media_type="application/jsonl")

    @routes.get("/verification")
    async def verification(_: Overseer) -> Health:
        """Whether any check has found the chain broken, and where."""
        await chain.refresh()
        return health(chain)

    @routes.post("/verification")
    async def verify(_: Overseer) -> Health:
        """Check all history now. If it verifies again after a repair, appends resume."""
        return await scan(chain)

    @routes.post("/entries/{index}/erase")
    async def erase(caller: Operator, index: Index, erasure: Erasure) -> dict[str, int]:
        """Erase an entry's body, on the record. Every proof still holds."""
        if caller.agent:
            await entry_for(caller, chain, await chain.refresh(), index)
        return {
            "entry": index,
            "erased_by": await ledger.erase(index, caller.actor, erasure.reason, erasure.ref),
        }

    return routes
