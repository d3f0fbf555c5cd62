"""Does a thing once, however often the campaign is played: a model's call, a pause, a look at the world."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter

from terret.api.proposer import Progress
from terret.errors import DatabaseDown, Unavailable
from terret_proposer.search.desk import Desk, Step, Stop
from terret_proposer.search.purse import Purse
from terret_trials.models import BadReply, Chat

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

FIRST_PAUSE_S, LONGEST_PAUSE_S, LONGEST_OUTAGE_S = 1, 60, 3_600


class Journal:
    def __init__(self, desk: Desk, purse: Purse) -> None:
        self._desk, self._purse = desk, purse
        self.round, self.doing = 0, "starting"
        self.notes: list[str] = []

    async def once(self, name: str, kind: Any, do: Callable[[], Awaitable[T]]) -> T:
        """Steps may nest, but not overlap: what is spent and noted meanwhile counts as this step's."""
        spent, noted, name = self._purse.model_usd, len(self.notes), f"{self.round}/{name}"
        if (step := await self._desk.recall(name)) is None:
            value = _adapter(kind).dump_python(await do(), mode="json")
            step = Step(value=value, cost_usd=self._purse.model_usd - spent, notes=tuple(self.notes[noted:]))
            await self._desk.remember(name, step)
        self._purse.model_usd, self.notes[noted:] = spent + step.cost_usd, step.notes
        done: T = _adapter(kind).validate_python(step.value)
        return done

    async def show(self, doing: str | None = None) -> None:
        self.doing = doing or self.doing
        purse = self._purse
        await self._desk.show(
            Progress(round=self.round, doing=self.doing, runs=purse.runs, cost_usd=purse.cost_usd)
        )

    async def wait(self, pauses: int, cause: str, name: str | None = None) -> None:
        """Pause for longer each time, and give up after about an hour. A named pause is not made twice."""
        if pauses * LONGEST_PAUSE_S > LONGEST_OUTAGE_S:
            raise Stop("unavailable", f"{cause} The campaign waited for about an hour.")
        doing = self.doing

        async def pause() -> None:
            await self.show(f"paused: {cause}")
            await self._desk.pause(min(FIRST_PAUSE_S * 2**pauses, LONGEST_PAUSE_S))

        await (self.once(name, None, pause) if name else pause())
        self.doing = doing


class MeteredModel:
    """The campaign's model. A call is made only if the most that it could cost fits the budget."""

    def __init__(self, chat: Chat, journal: Journal, purse: Purse) -> None:
        self._chat, self._journal, self._purse = chat, journal, purse
        self._has_answered = False

    async def ask(self, kind: type[M], instructions: str, prompt: str, *, patient: bool = True) -> M:
        async def call() -> M | str:
            if (
                self._chat.ceiling_usd(f"{kind.model_json_schema()}{instructions}{prompt}")
                > self._purse.left_usd
            ):
                raise self._purse.spent()
            try:
                reply = await self._chat.typed(kind, instructions, prompt)
            except BadReply as error:
                self._purse.model_usd += error.cost_usd
                self._journal.notes.append(f"{self._chat.name}: {error}")
                return str(error)
            self._purse.model_usd += reply.cost_usd
            return reply.value

        name, pauses = "model/" + hashlib.sha256(f"{instructions}{prompt}".encode()).hexdigest()[:16], 0
        while True:
            try:
                answer = await self._journal.once(name, kind | str, call)
                break
            except DatabaseDown:
                raise
            except Unavailable as error:
                if not patient:
                    raise
                if not (self._has_answered or self._purse.model_usd):  # more likely misnamed than down
                    raise Stop("unavailable", str(error)) from None
                await self._journal.wait(pauses, str(error))
                pauses += 1
        self._has_answered = True
        await self._journal.show()
        if isinstance(answer, str):
            raise BadReply(answer)
        return answer


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
