"""Records whatever the three feeds bring. What it means is decided later, by the book."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext

from sqlalchemy.ext.asyncio import AsyncConnection

from terret import harness
from terret.errors import Unavailable
from terret.ledger.entry import UNTALLIED
from terret.ledger.verify import Broken
from terret_ledger.chain import Chain
from terret_ledger.writer import Writer
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.messaging.consumer import Handler
from terret_runtime.messaging.envelope import Message
from terret_runtime.telemetry import span

Versions = dict[tuple[str, str], dict[str, str]]


def recorder(chain: Chain, writer: Writer) -> Handler:
    async def record(transaction: Transaction, messages: Sequence[Message]) -> None:
        fresh: Versions = {}
        untraced = nullcontext()
        try:
            async with writer.appending(transaction) as pen:
                for source, sequence, event, trace, _, _ in messages:
                    body = event.model_dump(mode="json")
                    if files := body.get("files"):
                        fresh[event.agent, harness.digest(files)] = files
                        if parent := body.get("parent"):
                            body["diff"] = await diff(transaction.sql, fresh, event.agent, parent, files)
                    with (
                        span(f"record {event.subject}", trace) if trace and source != UNTALLIED else untraced
                    ):
                        pen.add(source, sequence, event.type, event.agent, body)
        except Broken as alarm:  # no fault of the message, which must not be parked for it
            raise Unavailable(str(alarm)) from alarm

    async def diff(
        sql: AsyncConnection, fresh: Versions, agent: str, parent: str, files: dict[str, str]
    ) -> str | None:
        old = fresh.get((agent, parent)) or await chain.files(sql, agent, parent)
        return await asyncio.to_thread(harness.diff, old, files) if old else None

    return record
