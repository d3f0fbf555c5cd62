"""Takes each step once, however often the campaign is replayed: a model's call, a pause, a strategy."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from terret_proposer.domain.values import StepResult
from terret_proposer.search.budget import Budget
from terret_proposer.search.port import SearchPort

T = TypeVar("T")


class StepCache:
    """Saves each step's result, cost and notes under its round and name, and restores them in a replay."""

    def __init__(self, port: SearchPort, budget: Budget) -> None:
        self._port = port
        self._budget = budget
        self.round = 0
        self.notes: list[str] = []
        """What has gone wrong in this round without stopping it."""

    def start_round(self, number: int) -> None:
        """Begin a round, which has its own steps and notes."""
        self.round = number
        self.notes = []

    async def once(self, name: str, result_type: Any, take_step: Callable[[], Awaitable[T]]) -> T:
        """A step's result, saved or else worked out now.

        Steps may nest but not overlap, since all that is spent during a step is charged to it.
        """
        key = f"{self.round}/{name}"
        usd_before = self._budget.model_usd
        notes_before = len(self.notes)
        step = await self._port.load_step(key)
        if step is None:
            value = await take_step()
            step = StepResult(
                value=_adapter(result_type).dump_python(value, mode="json"),
                cost_usd=self._budget.model_usd - usd_before,
                notes=tuple(self.notes[notes_before:]),
            )
            await self._port.save_step(key, step)
        self._budget.model_usd = usd_before + step.cost_usd
        self.notes[notes_before:] = step.notes
        result: T = _adapter(result_type).validate_python(step.value)
        return result


@cache
def _adapter(result_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result_type)
