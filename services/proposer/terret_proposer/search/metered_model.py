"""The campaign's language model, as strategies and the critic get it."""

import hashlib
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from terret.errors import DatabaseDown, Unavailable
from terret_proposer.search.budget import Budget
from terret_proposer.search.port import StopCampaign
from terret_proposer.search.progress import ProgressReporter
from terret_proposer.search.steps import StepCache
from terret_trials.models import BadReply, BrokenReply, Chat

M = TypeVar("M", bound=BaseModel)


class MeteredModel:
    """Makes each call once, and only if the most that it could cost fits the budget."""

    def __init__(self, chat: Chat, budget: Budget, steps: StepCache, progress: ProgressReporter) -> None:
        self._chat = chat
        self._budget = budget
        self._steps = steps
        self._progress = progress
        self._has_answered = False

    async def ask(self, kind: type[M], instructions: str, prompt: str, *, patient: bool = True) -> M:
        """The model's reply. A patient call waits out an outage. Raises BadReply."""
        digest = hashlib.sha256(f"{instructions}{prompt}".encode()).hexdigest()[:16]
        call = partial(self._call, kind, instructions, prompt)
        pauses = 0
        while True:
            try:
                answer = await self._steps.once(f"model/{digest}", kind | str, call)
                break
            except DatabaseDown:
                raise
            except Unavailable as error:
                if not patient:
                    raise
                if not (self._has_answered or self._budget.model_usd):  # more likely misnamed than down
                    raise StopCampaign("unavailable", str(error)) from None
                await self._progress.back_off(pauses, str(error))
                pauses += 1
        self._has_answered = True
        await self._progress.report()
        if isinstance(answer, str):
            raise BadReply(answer)
        return answer

    async def _call(self, kind: type[M], instructions: str, prompt: str) -> M | str:
        """The reply, or why it cannot be used. That is returned, so that it is saved like any result."""
        ceiling_usd = self._chat.ceiling_usd(f"{kind.model_json_schema()}{instructions}{prompt}")
        if ceiling_usd > self._budget.left_usd:
            raise self._budget.exhausted()
        try:
            reply = await self._chat.typed(kind, instructions, prompt)
        except BadReply as error:
            self._budget.model_usd += error.cost_usd
            self._steps.notes.append(f"{self._chat.name}: {error}")
            return str(error)
        except BrokenReply as error:
            self._budget.model_usd += error.cost_usd
            raise
        self._budget.model_usd += reply.cost_usd
        return reply.value
