"""What is known of users, as the API and the pages show it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from terret.api.preferences import (
    EventWishes,
    PreferenceDetail,
    PreferenceList,
    UserExport,
    Wishes,
)
from terret.model import covers
from terret_preferences.domain import PROFILE
from terret_preferences.domain.state import Preference, Profile
from terret_preferences.identity import User
from terret_preferences.ingest.parking import is_feedback
from terret_preferences.profiles.lookup import look_up_user
from terret_preferences.profiles.words import Words, decode_words
from terret_preferences.queries.overview import Overview, overviews
from terret_preferences.queries.replies import (
    detail_of,
    evidence_of,
    habit_of,
    question_about,
    refused_wish,
    wishes_in,
)
from terret_preferences.skills.service import SkillService
from terret_preferences.tables import feedback, users
from terret_runtime.eventlog.loading import load_states
from terret_runtime.eventlog.log import EventLog
from terret_runtime.tables import parked


class Queries:
    """Reads the service's tables, and changes nothing."""

    def __init__(self, log: EventLog, skills: SkillService) -> None:
        self._log = log
        self._skills = skills

    async def preferences(self, user: User, *, ended: bool = False) -> PreferenceList:
        """A user's preferences that are in force or suggested. With `ended`, the latest past ones too."""
        profile, words, _ = await look_up_user(self._log, user)
        chosen = profile.preferences if ended else profile.current
        return PreferenceList(preferences=await self.details(profile, words, chosen))

    async def details(
        self, profile: Profile, words: Words, chosen: Sequence[Preference]
    ) -> list[PreferenceDetail]:
        """Some of a profile's preferences, each with its evidence and history."""
        cited = {id for preference in chosen for id in preference.evidence}
        async with self._log.database.read() as sql:
            rows = await sql.execute(select(feedback).where(feedback.c.id.in_(cited)))
            evidence = {row.id: evidence_of(row) for row in rows}
        return [detail_of(profile, words, preference, evidence) for preference in chosen]

    async def wishes(self, ids: Mapping[int, int]) -> list[EventWishes]:
        """What became of the wishes in applied feedback. `ids` has each row's id by its event's index."""
        messages = (
            select(feedback.c.id, users.c.who, users.c.words)
            .join(users, users.c.who == feedback.c.who)
            .where(feedback.c.id.in_(ids.values()), feedback.c.type == "message")
        )
        async with self._log.database.read() as sql:
            rows = {row.id: row for row in await sql.execute(messages)}
            profiles = await load_states(sql, PROFILE, {row.who for row in rows.values()}, {})
        found = []
        for index, id in ids.items():
            if row := rows.get(id):
                wishes = wishes_in(profiles[row.who].state, decode_words(row.words), id)
                if wishes != Wishes():
                    found.append(EventWishes(event=index, **dict(wishes)))
        return found

    async def words(self, user: User) -> Words:
        """A user's own words, by preference."""
        known = await look_up_user(self._log, user)
        return known.words

    async def export(self, user: User) -> UserExport:
        """All that is kept of a user."""
        profile, words, pseudonym = await look_up_user(self._log, user)
        theirs = (
            select(feedback, parked.c.payload)
            .outerjoin(parked, is_feedback & (parked.c.sequence == feedback.c.id))
            .where(feedback.c.who == user.who)
            .order_by(feedback.c.id)
        )
        async with self._log.database.read() as sql:
            stored = [evidence_of(row, row.payload) for row in await sql.execute(theirs)]
            skills = await self._skills.export(sql, user.who)
        return UserExport(
            pseudonym=pseudonym,
            preferences=await self.details(profile, words, profile.preferences),
            habits=[habit_of(habit) for habit in profile.habits],
            questions=[question_about(asked.aspect, asked.id) for asked in profile.questions],
            feedback=stored,
            skills=skills,
            refused=[refused_wish(refusal) for refusal in profile.refusals],
        )

    async def overviews(self, agents: str | None) -> dict[str, Overview]:
        """The counts of each of these agents, or with None of all."""
        async with self._log.database.read() as sql:
            found = {
                agent: counted for agent, counted in (await overviews(sql)).items() if covers(agents, agent)
            }
        for agent, overview in found.items():
            offer = await self._skills.offer(agent)
            overview.domains = len(offer.domains)
            overview.skills = sum(map(len, offer.domains.values()))
        return found
