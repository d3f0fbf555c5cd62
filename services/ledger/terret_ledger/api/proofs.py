from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from terret.errors import NotFound
from terret.ledger.notes import b64, tlog_proof
from terret.model import Model
from terret_ledger.api.parameters import Index, Size
from terret_ledger.chain import Chain, Entry
from terret_ledger.ledger import Ledger
from terret_ledger.store import Head
from terret_runtime.web.auth import Auditor
from terret_runtime.web.principals import Principal


class Keys(Model):
    ledger: list[str]
    """All that sign today, oldest first."""
    witness: str | None


class Consistency(Model):
    checkpoint: str
    proof: list[str]


async def entry_for(caller: Principal, chain: Chain, head: Head, index: int) -> Entry:
    async with chain.database.read() as sql:
        [entry] = await chain.read(sql, head, [index])
    caller.check_agent(entry.leaf.agent or caller.agent)
    return entry


def router(ledger: Ledger) -> APIRouter:
    routes, chain, custody = APIRouter(prefix="/v1", tags=["proofs"]), ledger.chain, ledger.custody

    @routes.get("/checkpoint", response_class=PlainTextResponse)
    async def checkpoint(_: Auditor) -> str:
        """A C2SP signed checkpoint, with the gate's cosignature if it can be had."""
        return str((await custody.publish())[1])

    @routes.get("/key", response_class=PlainTextResponse)
    async def key(_: Auditor) -> str:
        """The newest verifier key."""
        return custody.keys[-1]

    @routes.get("/keys")
    async def keys(_: Auditor) -> Keys:
        return Keys(ledger=list(custody.keys), witness=custody.reply.key if custody.reply else None)

    @routes.get("/entries/{index}/leaf", response_class=PlainTextResponse)
    async def leaf(caller: Auditor, index: Index) -> str:
        """The bytes that are hashed."""
        return (await entry_for(caller, chain, await chain.refresh(), index)).line.leaf

    @routes.get("/entries/{index}/proof", response_class=PlainTextResponse)
    async def proof(caller: Auditor, index: Index) -> str:
        """A C2SP `tlog-proof` that the entry is in the newest checkpoint."""
        head = await chain.refresh()
        if caller.agent:
            await entry_for(caller, chain, head, index)
        return tlog_proof(index, await chain.prove(head, index), await custody.checkpoint(head))

    @routes.get("/consistency")
    async def consistency(_: Auditor, size: Size) -> Consistency:
        """The newest checkpoint, and the RFC 6962 proof that it extends the log as it was at `size`."""
        head, note = await custody.publish()
        if size > head.size:
            raise NotFound(f"The log has only {head.size:,} entries.")
        return Consistency(checkpoint=str(note), proof=[b64(one) for one in await chain.descent(head, size)])

    return routes
