"""Routes for checkpoints, keys and Merkle proofs."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from terret.api.ledger import ConsistencyProof, Frontier, Keys
from terret_ledger.api.auth import CanSearchHistory, check_entry_access
from terret_ledger.api.schemas import Index, Size
from terret_ledger.application import LedgerService


def router(service: LedgerService) -> APIRouter:
    """The proof routes."""
    routes = APIRouter(tags=["proofs"])

    @routes.get("/checkpoint", response_class=PlainTextResponse)
    async def checkpoint(_: CanSearchHistory) -> str:
        """A C2SP signed checkpoint, with the gate's cosignature if it can be had."""
        return await service.checkpoint()

    @routes.get("/key", response_class=PlainTextResponse)
    async def key(_: CanSearchHistory) -> str:
        """The newest verifier key."""
        return service.keys().ledger[-1]

    @routes.get("/keys")
    async def keys(_: CanSearchHistory) -> Keys:
        """Every verifier key of the ledger, and that of its witness."""
        return service.keys()

    @routes.get("/entries/{index}/leaf", response_class=PlainTextResponse)
    async def leaf(caller: CanSearchHistory, index: Index) -> str:
        """The bytes of an entry that are hashed."""
        await check_entry_access(service, caller, index)
        entry = await service.entry(index)
        return entry.line.leaf

    @routes.get("/entries/{index}/proof", response_class=PlainTextResponse)
    async def proof(caller: CanSearchHistory, index: Index) -> str:
        """A C2SP `tlog-proof` that the entry is in the newest checkpoint."""
        await check_entry_access(service, caller, index)
        return await service.inclusion_proof(index)

    @routes.get("/consistency")
    async def consistency(_: CanSearchHistory, size: Size) -> ConsistencyProof:
        """The newest checkpoint, and the RFC 6962 proof that it extends the log as it was at `size`."""
        return await service.consistency_proof(size)

    @routes.get("/frontier")
    async def frontier(_: CanSearchHistory, size: Size) -> Frontier:
        """The hashes that stand for the first `size` entries, with which an export from there verifies."""
        return await service.frontier(size)

    return routes
