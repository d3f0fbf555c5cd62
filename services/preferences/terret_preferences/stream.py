"""The JetStream stream that agents publish feedback on. It holds a message only until that is committed."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js.api import RawStreamMsg, StreamState
from nats.js.errors import NotFoundError

from terret.errors import Unavailable
from terret.feedback import PREFIX
from terret_preferences.intake import BATCH, Intake
from terret_preferences.pulling import pull
from terret_runtime.messaging.bus import Bus
from terret_runtime.messaging.topology import FEEDBACK
from terret_runtime.retry import OUTAGES

Stored = Msg | RawStreamMsg
IDLE_S, PATIENCE_S, POLL_S = 2.0, 30, 0.02
GLANCES = 25
"""For a moment at which the stream is empty, which spares the filler."""
RECOVERED = 200
"""At a time, while no pull shows where a gap ends."""
FILLER = PREFIX + "_"
"""No agent can have this name."""
BLOCK_BYTES, FILLER_BYTES = 8 * 2**20, 2**19


class FeedbackStream:
    def __init__(self, bus: Bus, intake: Intake) -> None:
        self._bus, self._jetstream, self._intake = bus, bus.jetstream, intake

    async def run(self) -> None:
        """The stream's first message is always the next to store, since all before it have been purged."""
        while True:
            pulled = await pull(self._bus, BATCH, IDLE_S)
            if (state := await self._state()).messages:
                messages, last = await self._whole(pulled, state)
                await self._take(messages)
                await self._jetstream.purge_stream(FEEDBACK.stream, seq=last + 1)
            if pulled:
                await pulled[-1].ack()

    async def drain(self) -> None:
        """Wait until all that has been published so far is stored."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                last = (await self._state()).last_seq
                while (state := await self._state()).messages and state.first_seq <= last <= state.last_seq:  # noqa: ASYNC110
                    await asyncio.sleep(POLL_S)
        except OUTAGES:
            raise Unavailable("Feedback on NATS cannot be taken in now. Try again.") from None

    async def scrub(self) -> None:
        """Leave nothing in NATS's files of what has been published so far.

        A purge frees a file only once nothing later is in it. So a stream that is never empty gets filler,
        until it has moved on to a new file.
        """
        await self.drain()
        try:
            for _ in range(GLANCES):
                if (await self._state()).messages == 0:
                    return
                await asyncio.sleep(POLL_S)
            for _ in range(BLOCK_BYTES // FILLER_BYTES + 2):
                await self._jetstream.publish(FILLER, bytes(FILLER_BYTES))
        except OUTAGES:
            raise Unavailable("NATS cannot be reached to clear its files. Try again.") from None
        await self.drain()

    async def _whole(self, pulled: Sequence[Msg], state: StreamState) -> tuple[Sequence[Stored], int]:
        """The messages from the stream's first, with no gap, and the number of the last.

        What was delivered and never stored, as when a replica died or a pull was cut, is fetched by number.
        """
        if _are_next(pulled, state):
            return pulled, pulled[-1].metadata.sequence.stream
        found = {one.metadata.sequence.stream: one for one in pulled}
        last = min(max(found, default=state.first_seq + RECOVERED), state.last_seq)
        messages: list[Stored] = []
        for number in range(state.first_seq, last + 1):
            with suppress(NotFoundError):
                messages.append(found.get(number) or await self._jetstream.get_msg(FEEDBACK.stream, number))
        return messages, last

    async def _take(self, messages: Sequence[Stored]) -> None:
        sent = (
            (one.data or b"", one.headers, str(one.subject).removeprefix(PREFIX))
            for one in messages
            if one.subject != FILLER
        )
        await self._intake.take(await self._intake.receive(sent))

    async def _state(self) -> StreamState:
        return (await self._jetstream.stream_info(FEEDBACK.stream)).state


def _are_next(pulled: Sequence[Msg], state: StreamState) -> bool:
    if not pulled:
        return False
    first, last = pulled[0].metadata.sequence, pulled[-1].metadata.sequence
    return first.stream == state.first_seq and (
        last.stream - first.stream == last.consumer - first.consumer == len(pulled) - 1
    )
