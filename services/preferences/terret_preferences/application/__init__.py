"""The use cases of the preferences service. Routes, pages and tasks all go through here."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from terret.api.operations import Problem
from terret.api.preferences import Discarded
from terret.errors import Forbidden, Refused
from terret.model import covers
from terret_preferences.application.context import ContextService
from terret_preferences.application.miner import MinerService
from terret_preferences.application.wishes import WishService
from terret_preferences.erasure import Eraser
from terret_preferences.identity import Identity, User
from terret_preferences.ingest.decode import RawFeedback, ReceivedFeedback
from terret_preferences.ingest.parking import discard_all
from terret_preferences.ingest.pipeline import WAIT_S, FeedbackPipeline
from terret_preferences.ingest.store import Receipt
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.profiles.indexing import Indexer
from terret_preferences.profiles.served_tasks import ServedTasks
from terret_preferences.queries import Queries
from terret_preferences.retirement import retired_agents
from terret_preferences.skills.service import SkillService
from terret_runtime.eventlog.log import EventLog

logger = logging.getLogger("terret.preferences")


@dataclass(frozen=True)
class PreferenceService:
    """Takes feedback, tells agents what their users want, and lets users change or erase that."""

    log: EventLog
    identity: Identity
    miner: LiveMiner
    pipeline: FeedbackPipeline
    served_tasks: ServedTasks
    contexts: ContextService
    wishes: WishService
    mining: MinerService
    indexer: Indexer
    eraser: Eraser
    skills: SkillService
    queries: Queries

    def user(self, agent: str, user_id: str) -> User:
        """The user whom an agent knows by this id."""
        return self.identity.user(agent, user_id)

    async def take_feedback(
        self, messages: Sequence[RawFeedback], *, agents: str | None = None, wait: bool = False
    ) -> list[Receipt]:
        """Take messages through the pipeline. Bad ones are parked, and hold back no other.

        With `agents`, all are refused if any is about another agent. With `wait`, this returns only
        once they are applied, even where a model reads them.
        """
        received = await self.pipeline.decode(messages)
        if any(event.agent and not covers(agents, event.agent) for event in received):
            raise Forbidden(f"data.agent: this token is limited to the agent {agents}.")
        if retired := await self._retired_among(received):
            raise Refused(f"The agent {min(retired)} is retired, so its feedback is no longer taken.")
        await self.served_tasks.flush()  # a trial must know of a task before the reaction to it
        receipts = await self.pipeline.take(received)
        if wait and not any(receipt.fault for receipt in receipts):
            await self.pipeline.wait_until_applied([receipt.id for receipt in receipts if receipt.id])
        return receipts

    async def take_published(self, messages: Sequence[RawFeedback]) -> None:
        """Take what agents have published on NATS. None can be refused, so a retired agent's is dropped."""
        received = await self.pipeline.decode(messages)
        if retired := await self._retired_among(received):
            logger.warning("Feedback for retired agents was dropped: %s.", ", ".join(sorted(retired)))
        await self.served_tasks.flush()
        await self.pipeline.take([event for event in received if event.agent not in retired])

    async def _retired_among(self, received: Sequence[ReceivedFeedback]) -> set[str]:
        async with self.log.database.read() as sql:
            retired = await retired_agents(sql)
        return retired.intersection(event.agent for event in received)

    async def erase(self, user: User) -> None:
        """Erase all that is kept of a user."""
        await self.eraser.erase(user)

    async def discard_parked_feedback(self) -> Discarded:
        """Give up on all parked feedback."""
        async with self.log.transaction() as transaction:
            return Discarded(discarded=await discard_all(transaction.sql))

    async def problems(self) -> list[Problem]:
        """What an operator should mend."""
        found = []
        received = await self.pipeline.oldest_pending_received()
        waited_s = 0 if received is None else time.time() - received
        if self.pipeline.reader_fault:
            remedy = "Messages wait for 15 minutes, and are then parked. `terret parked retry` reads those."
            found.append(Problem(self.pipeline.reader_fault, remedy))
        elif waited_s >= WAIT_S:
            remedy = "Check TERRET_READER_MODEL, its key and its provider; the log has the cause."
            found.append(Problem(f"Feedback has waited {waited_s:,.0f} s to be read.", remedy))
        if self.miner.fault:
            found.append(Problem(self.miner.fault, "Mend the folder that TERRET_MINER names."))
        return found
