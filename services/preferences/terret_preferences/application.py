"""The use cases of the preferences service. Routes, pages and tasks all go through here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from terret.api.operations import Problem
from terret.api.preferences import Context, Discarded, PreferenceDetail, Question, Statement
from terret.errors import Forbidden
from terret.model import covers, now
from terret_preferences.domain.commands import (
    AskQuestion,
    RecordServedTask,
    RemovePreference,
    StatePreference,
)
from terret_preferences.domain.decide.questions import aspect_to_ask
from terret_preferences.domain.events import QuestionAsked
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.serving import serve
from terret_preferences.erasure import Eraser
from terret_preferences.identity import Identity, User
from terret_preferences.ingest.commands import resolve_statement
from terret_preferences.ingest.decode import RawFeedback
from terret_preferences.ingest.parking import discard_all
from terret_preferences.ingest.pipeline import WAIT_S, FeedbackPipeline
from terret_preferences.ingest.store import Receipt, store_statement
from terret_preferences.interpretation import key
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.profiles.batch import open_profiles
from terret_preferences.profiles.lookup import look_up_user
from terret_preferences.profiles.served_tasks import ServedTasks
from terret_preferences.queries import Queries, instruction_for, question_about
from terret_preferences.skills.service import SkillService
from terret_runtime.eventlog.log import EventLog


@dataclass(frozen=True)
class PreferenceService:
    """Takes feedback, tells agents what their users want, and lets users change or erase that."""

    log: EventLog
    identity: Identity
    miner: LiveMiner
    pipeline: FeedbackPipeline
    served_tasks: ServedTasks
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
        await self.served_tasks.flush()  # a trial must know of a task before the reaction to it
        receipts = await self.pipeline.take(received)
        if wait and not any(receipt.fault for receipt in receipts):
            await self.pipeline.wait_until_applied([receipt.id for receipt in receipts if receipt.id])
        return receipts

    async def context(
        self, user: User, task: str | None, setting: str | None, task_id: str | None
    ) -> Context:
        """The instructions for one task, and now and then a question."""
        profile, words, _ = await look_up_user(self.log, user.who)
        miner = self.miner.current
        scope = Scope(key(task), key(setting))
        piece = self.identity.piece(task_id)
        serving = serve(profile, scope, piece, miner)
        if piece and serving.new_arms:
            self.served_tasks.add(user.who, RecordServedTask(user.agent, piece, scope, serving.new_arms))
        question = None
        if aspect_to_ask(profile, scope, now(), miner):
            question = await self._ask(user, scope)
        instructions = [instruction_for(profile, words, preference) for preference in serving.preferences]
        return Context(instructions=instructions, question=question)

    async def state(self, user: User, statement: Statement, corrects: str | None = None) -> PreferenceDetail:
        """Put a statement in force, as a new preference or as a correction of one."""
        async with self.log.transaction() as transaction, open_profiles(transaction, [user.who]) as profiles:
            before = profiles[user.who]
            old = before.require_in_force(corrects) if corrects else None
            old_words = profiles.words(user.who).get(old.id) if old else None
            signal = resolve_statement(statement, old, old_words)
            feedback = await store_statement(transaction.sql, user.who, statement, corrects=old is not None)
            # Another replica's clock may be ahead, and this must still be the newest word.
            changes = [preference.changed_at for preference in before.preferences]
            command = StatePreference(
                agent=user.agent,
                at=max([now(), *changes]),
                feedback=feedback,
                aspect=str(signal.aspect),
                value=signal.value,
                scope=signal.scope,
                words=signal.words,
                corrects=corrects,
            )
            profiles.handle(user.who, command)
        after = profiles[user.who]
        [stated] = await self.queries.details(after, profiles.words(user.who), after.in_force[-1:])
        return stated

    async def remove(self, user: User, preference: str) -> None:
        """End a preference. Only new evidence can bring it back."""
        async with self.log.transaction() as transaction, open_profiles(transaction, [user.who]) as profiles:
            profiles.handle(user.who, RemovePreference(user.agent, preference))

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
        if waited_s >= WAIT_S:
            remedy = "Check TERRET_READER_MODEL, its key and its provider; the log has the cause."
            found.append(Problem(f"Feedback has waited {waited_s:,.0f} s to be read.", remedy))
        if self.miner.fault:
            found.append(Problem(self.miner.fault, "Mend the folder that TERRET_MINER names."))
        return found

    async def _ask(self, user: User, scope: Scope) -> Question | None:
        """Store a question before it is given out, so that it is never asked twice."""
        async with self.log.transaction() as transaction, open_profiles(transaction, [user.who]) as profiles:
            events = profiles.handle(user.who, AskQuestion(user.agent, scope, miner=self.miner.current))
        match events:
            case [QuestionAsked() as asked]:
                return question_about(asked.aspect, asked.question)
        return None
