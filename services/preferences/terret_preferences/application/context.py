"""Telling an agent what its user wants, for one task."""

from dataclasses import dataclass
from datetime import timedelta

from terret.api.preferences import Context, Question
from terret.model import now
from terret_preferences.domain.commands import AskQuestion, RecordServedTask
from terret_preferences.domain.decide.questions import aspect_to_ask
from terret_preferences.domain.events import QuestionAsked
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.serving import serve, to_offer
from terret_preferences.identity import Identity, User
from terret_preferences.interpretation import normalize_name
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.profiles.batch import open_profiles
from terret_preferences.profiles.lookup import look_up_user
from terret_preferences.profiles.relevance import Ranker
from terret_preferences.profiles.served_tasks import ServedTasks
from terret_preferences.queries.replies import instruction_for, question_about, refused_wish
from terret_runtime.eventlog.log import EventLog

REFUSALS_TOLD_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class ContextService:
    """Serves preferences. It writes nothing on the way, unless it has a question."""

    log: EventLog
    identity: Identity
    miner: LiveMiner
    served_tasks: ServedTasks
    ranker: Ranker

    async def context(
        self, user: User, task: str | None, setting: str | None, task_id: str | None, query: str | None
    ) -> Context:
        """The instructions for one task, with what to ask the user and what to tell them."""
        known = await look_up_user(self.log, user)
        profile, words, _ = known
        at = now()
        miner = self.miner.current
        scope = Scope(normalize_name(task), normalize_name(setting))
        piece = self.identity.piece(task_id)
        relevance = await self.ranker.relevance(user.who, known, scope.task, query)
        serving = serve(profile, scope, piece, miner, relevance)
        if piece and serving.new_arms:
            record = RecordServedTask(user.agent, piece, scope, serving.new_arms, miner=miner)
            self.served_tasks.add(user.who, record)
        question = None
        if aspect_to_ask(profile, scope, at, miner):
            question = await self._ask(user, scope)
        offered = to_offer(profile, scope, at, relevance)
        return Context(
            instructions=[instruction_for(profile, words, served) for served in serving.preferences],
            question=question,
            omitted=serving.omitted,
            suggestions=[instruction_for(profile, words, suggested) for suggested in offered],
            refused=[refused_wish(told) for told in profile.refusals if at - told.at < REFUSALS_TOLD_FOR],
        )

    async def _ask(self, user: User, scope: Scope) -> Question | None:
        """Store a question before it is given out, so that it is never asked twice."""
        async with self.log.transaction() as transaction, open_profiles(transaction, [user.who]) as profiles:
            events = profiles.handle(user.who, AskQuestion(user.agent, scope, miner=self.miner.current))
        match events:
            case [*_, QuestionAsked() as asked]:
                return question_about(asked.aspect, asked.question)
        return None
