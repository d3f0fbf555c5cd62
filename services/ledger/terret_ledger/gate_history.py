"""Gives the gate back its own events, after its database was restored from a backup."""

import msgspec
from nats.aio.msg import Msg
from sqlalchemy import select

from terret.ledger.history import PIECE_BYTES, Reply, Request
from terret_ledger.chain import Chain
from terret_ledger.tables import entries
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import HISTORY


async def serve(bus: Bus, chain: Chain) -> None:
    """Answer the gate's requests, each with a piece of one verified entry."""

    async def answer(message: Msg) -> bytes:
        request = msgspec.msgpack.decode(message.data, type=Request)
        return msgspec.msgpack.encode(await _find(chain, request))

    await bus.answer(HISTORY.subject, answer)


async def _find(chain: Chain, request: Request) -> Reply:
    head = await chain.refresh()
    query = (
        select(entries.c.position)
        .where(entries.c.tally <= head.tally)
        .filter_by(source=HISTORY.caller, sequence=request.sequence)
        .order_by(entries.c.tally.desc())
        .limit(1)
    )
    async with chain.database.read() as sql:
        index = await sql.scalar(query)
        if index is None:
            return Reply()
        [entry] = await chain.read(sql, head, [index])
    if (entry.leaf.source, entry.leaf.sequence) != (HISTORY.caller, request.sequence):
        return Reply()  # the columns were changed, and only the leaf is proven
    body = bytes(entry.line.body) if entry.line.body else b""
    return Reply(entry.leaf.type, len(body), body[request.offset : request.offset + PIECE_BYTES])
