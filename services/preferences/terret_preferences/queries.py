"""What is known of users, as the API and the pages show it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Row, select

from terret.api.preferences import (
    Evidence,
    HabitDetail,
    HistoryStep,
    Instruction,
    MinerProject,
    PreferenceDetail,
    PreferenceList,
    PreferenceScope,
    Question,
    Trial,
    TrialArm,
    UserExport,
    Why,
)
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.belief import chance
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import Habit, Preference, Profile, Tally
from terret_preferences.domain.trials import complaints
from terret_preferences.identity import User
from terret_preferences.ingest.decode import unpack
from terret_preferences.ingest.parking import is_feedback
from terret_preferences.interpretation import instruction
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.miner.suites import Suites
from terret_preferences.profiles.lookup import look_up_user
from terret_preferences.profiles.words import Words
from terret_preferences.projections import histories
from terret_preferences.skills.service import SkillService
from terret_preferences.tables import feedback
from terret_runtime.eventlog.log import EventLog
from terret_runtime.tables import parked

REASONS: dict[Why, str] = {
    "stated": "The user said so.",
    "answered": "The user answered a question.",
    "corrected": "The user corrected it.",
    "repeated": "The user asked for this again and again in comparable tasks.",
    "widened": "It helped in several kinds of task, so it is tried in the others.",
    "narrowed": "The user wanted otherwise in one place, which is now left out.",
    "helped": "Work with it drew fewer corrections than work without.",
    "doubted": "Its evidence has weakened or grown old, so it is tried again.",
    "contradicted": "The later evidence does not bear it out.",
    "no_help": "Work with it drew no fewer corrections than work without.",
    "outcomes_fell": "Verified outcomes were worse with it.",
    "replaced": "A newer statement took its place.",
    "taken_back": "The user took it back.",
    "removed": "The user removed it.",
}


class Queries:
    """Reads the service's tables, and changes nothing."""

    def __init__(self, log: EventLog, miner: LiveMiner, skills: SkillService) -> None:
        self._log = log
        self._miner = miner
        self._skills = skills

    async def preferences(self, user: User, *, ended: bool = False) -> PreferenceList:
        """A user's preferences in force. With `ended`, the latest past ones too."""
        profile, words, _ = await look_up_user(self._log, user.who)
        chosen = profile.preferences if ended else profile.in_force
        return PreferenceList(preferences=await self.details(profile, words, chosen))

    async def details(
        self, profile: Profile, words: Words, chosen: Sequence[Preference]
    ) -> list[PreferenceDetail]:
        """Some of a profile's preferences, each with its evidence and history."""
        cited = {id for preference in chosen for id in preference.evidence}
        async with self._log.database.read() as sql:
            rows = await sql.execute(select(feedback).where(feedback.c.id.in_(cited)))
            evidence = {row.id: _evidence(row) for row in rows}
        return [_detail(profile, words, preference, evidence) for preference in chosen]

    async def words(self, user: User) -> Words:
        """A user's own words, by preference."""
        known = await look_up_user(self._log, user.who)
        return known.words

    async def export(self, user: User) -> UserExport:
        """All that is kept of a user."""
        profile, words, pseudonym = await look_up_user(self._log, user.who)
        theirs = (
            select(feedback, parked.c.payload)
            .outerjoin(parked, is_feedback & (parked.c.sequence == feedback.c.id))
            .where(feedback.c.who == user.who)
            .order_by(feedback.c.id)
        )
        async with self._log.database.read() as sql:
            stored = [_evidence(row, row.payload) for row in await sql.execute(theirs)]
            skills = await self._skills.export(sql, user.who)
        return UserExport(
            pseudonym=pseudonym,
            preferences=await self.details(profile, words, profile.preferences),
            habits=[_habit(habit) for habit in profile.habits],
            questions=[question_about(asked.aspect, asked.id) for asked in profile.questions],
            feedback=stored,
            skills=skills,
        )

    async def miner_project(self, agent: str) -> MinerProject:
        """The miner's settings, and suites from what an agent's users have made of its inferences."""
        suites = Suites()
        async with self._log.database.read() as sql:
            async for page in histories(sql, agent):
                for who, history in page.items():
                    suites.add(who, history)
                if suites.is_full:
                    break
        return MinerProject(settings=self._miner.current.model_dump(mode="json"), **suites.cases())


def instruction_for(profile: Profile, words: Words, preference: Preference) -> Instruction:
    """A preference as an agent is told it. One in the user's own words has no text once it has ended."""
    own_words = words.get(preference.id)
    has_text = preference.value or own_words
    return Instruction(
        id=preference.id,
        text=instruction(preference.aspect, preference.value, own_words) if has_text else "",
        aspect=preference.aspect,
        value=preference.value,
        origin="stated" if preference.stated else "inferred",
        confidence=round(profile.confidence(preference), 3),
    )


def question_about(aspect: str, id: str) -> Question:
    """The question on an aspect, as an agent is given it."""
    values = ASPECTS[aspect].values.values()
    options = [value.option for value in values]
    return Question(
        id=id,
        text=ASPECTS[aspect].question,
        options=[*options, "No preference"],
        drafts=[value.instruction for value in values],
    )


def _detail(
    profile: Profile, words: Words, preference: Preference, evidence: Mapping[int, Evidence]
) -> PreferenceDetail:
    history = [
        HistoryStep(at=step.at, state=step.state, why=step.why, reason=REASONS[step.why])
        for step in preference.history
    ]
    return PreferenceDetail(
        **dict(instruction_for(profile, words, preference)),
        state=preference.state,
        scope=_scope(preference.scope),
        exceptions=[_scope(exception) for exception in preference.exceptions],
        evidence=[evidence[id] for id in preference.evidence],
        history=history,
        trial=_trial(preference),
    )


def _trial(preference: Preference) -> Trial | None:
    if preference.stated or preference.value is None:
        return None
    return Trial(
        prediction=ASPECTS[preference.aspect].values[preference.value].prediction,
        applied=_arm(complaints(preference, applied=True), preference.outcomes_with),
        held_back=_arm(complaints(preference, applied=False), preference.outcomes_without),
    )


def _arm(reactions: Tally, outcomes: Tally) -> TrialArm:
    return TrialArm(
        reactions=reactions.tasks,
        complaints=int(reactions.total),
        outcomes=outcomes.tasks,
        score=outcomes.mean if outcomes.tasks else None,
    )


def _habit(habit: Habit) -> HabitDetail:
    return HabitDetail(
        aspect=habit.aspect,
        scope=_scope(habit.scope),
        chances={value: round(chance(habit.belief, value), 3) for value in habit.belief},
        evidence=[observation.feedback for observation in habit.observations],
    )


def _scope(scope: Scope) -> PreferenceScope:
    return PreferenceScope(task=scope.task, setting=scope.setting)


def _evidence(row: Row[Any], undecoded: bytes | None = None) -> Evidence:
    data = None
    if row.data:
        data = msgspec.json.decode(row.data)
        data.pop("user", None)  # a placeholder, since the id is not stored
    elif undecoded:
        data = unpack(undecoded).payload.decode(errors="replace")
    at = None if row.at is None else datetime.fromtimestamp(row.at, UTC)
    return Evidence(id=row.id, at=at, type=row.type, reading=row.reading or None, data=data)
