"""Every replica's task: gives the gate back its own events, after its database was restored."""

import msgspec
from nats.aio.msg import Msg

from terret.ledger.history import PIECE_BYTES, Reply, Request
from terret_ledger import queries
from terret_ledger.application import LedgerService
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import HISTORY


async def serve_gate_history(service: LedgerService, bus: Bus) -> None:
    """Answer the gate's requests, each with a piece of one verified entry."""

    async def answer(message: Msg) -> bytes:
        request = msgspec.msgpack.decode(message.data, type=Request)
        entry = await queries.find_event(service.chain, HISTORY.caller, request.sequence)
        if entry is None:
            return msgspec.msgpack.encode(Reply())
        body = bytes(entry.line.body) if entry.line.body else b""
        piece = body[request.offset : request.offset + PIECE_BYTES]
        return msgspec.msgpack.encode(Reply(entry.leaf.type, len(body), piece))

    await bus.answer(HISTORY.subject, answer)
