"""Runs commands on many users' profiles in one transaction, and keeps up what depends on them."""

import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from terret.events import Event
from terret.events.preferences import PreferenceChanged
from terret.model import now
from terret_preferences.domain import PROFILE
from terret_preferences.domain.commands import ProfileCommand, StatePreference, WithdrawPreference
from terret_preferences.domain.events import PreferenceStated
from terret_preferences.domain.sharing import Holding, holdings
from terret_preferences.domain.state import Preference, Profile
from terret_preferences.interpretation import same_subject
from terret_preferences.profiles.sharing import share_most_held
from terret_preferences.profiles.words import Words, decode_words, encode_words
from terret_preferences.projections import count_holders
from terret_preferences.tables import users
from terret_runtime.database import upsert
from terret_runtime.eventlog.transaction import Streams, Transaction

LEDGER_STREAM = "changes"


@dataclass
class _UserRow:
    """The part of `users` that commands change."""

    words: Words = field(default_factory=dict)
    pseudonym: str | None = None


class ProfileBatch:
    """Some users' profiles, open in a transaction. `open_profiles` makes one, and saves it."""

    def __init__(self, streams: Streams[Profile, ProfileCommand], rows: dict[str, _UserRow]) -> None:
        self._streams = streams
        self._rows = defaultdict(_UserRow, rows)
        self._changed_users: dict[str, str] = {}
        """The agent of each, by their `who`."""
        self._for_ledger: list[Event] = []
        self._holder_changes: Counter[Holding] = Counter()

    def __getitem__(self, who: str) -> Profile:
        return self._streams[who]

    def words(self, who: str) -> Words:
        """A user's own words, by preference."""
        return self._rows[who].words

    def handle(self, who: str, command: ProfileCommand) -> Sequence[Event]:
        """Decide a command. If it is refused, the user is left as they were."""
        row = self._rows[who]
        before = self._streams[who]
        events = self._streams.handle(who, _with_same_subject(command, row.words))
        if not events:
            return events
        after = self._streams[who]
        self._changed_users[who] = command.agent
        row.words = _words_after(row.words, command, events, after)
        self._holder_changes.update(holdings(command.agent, after))
        self._holder_changes.subtract(holdings(command.agent, before))
        for preference in _changed_preferences(before, after):
            self._tell_ledger(command.agent, row, preference)
        return events

    async def save(self, transaction: Transaction) -> None:
        """Store the events and snapshots, the users' rows, and what other services are told."""
        await self._streams.save()
        rows = [
            {
                "who": who,
                "agent": agent,
                "pseudonym": self._rows[who].pseudonym,
                "words": encode_words(self._rows[who].words),
            }
            for who, agent in self._changed_users.items()
        ]
        await upsert(transaction.sql, users, rows)
        if self._for_ledger:
            await transaction.append(LEDGER_STREAM, self._for_ledger)
        await count_holders(transaction.sql, self._holder_changes)
        recounted = [holding for holding, change in self._holder_changes.items() if change]
        await share_most_held(transaction, recounted)

    def _tell_ledger(self, agent: str, row: _UserRow, preference: Preference) -> None:
        """The ledger learns a preference's state, but neither its value nor its scope."""
        row.pseudonym = row.pseudonym or secrets.token_hex(16)
        changed = PreferenceChanged(
            agent=agent,
            at=now(),
            pseudonym=row.pseudonym,
            preference=preference.id,
            aspect=preference.aspect,
            state=preference.state,
        )
        self._for_ledger.append(changed)


@asynccontextmanager
async def open_profiles(transaction: Transaction, whos: Collection[str]) -> AsyncIterator[ProfileBatch]:
    """Load these users' profiles, and save them when the block ends."""
    streams = await transaction.open(PROFILE, whos)
    stored = await transaction.sql.execute(select(users).where(users.c.who.in_(whos)))
    batch = ProfileBatch(
        streams, {row.who: _UserRow(decode_words(row.words), row.pseudonym) for row in stored}
    )
    yield batch
    await batch.save(transaction)


def _with_same_subject(command: ProfileCommand, words: Words) -> ProfileCommand:
    """Tell a command which preferences its words are about, since the profile holds no words."""
    if not isinstance(command, StatePreference | WithdrawPreference):
        return command
    ids = [id for id, older in words.items() if command.words is None or same_subject(command.words, older)]
    return replace(command, same_subject=frozenset(ids))


def _words_after(words: Words, command: ProfileCommand, events: Sequence[Event], after: Profile) -> Words:
    if isinstance(command, StatePreference) and command.words:
        stated = [event.preference for event in events if isinstance(event, PreferenceStated)]
        words = words | dict.fromkeys(stated, command.words)
    return {preference.id: words[preference.id] for preference in after.in_force if preference.value is None}


def _changed_preferences(before: Profile, after: Profile) -> list[Preference]:
    """The preferences that are new, or whose state, value or scope has changed."""
    earlier = {preference.id: _essentials(preference) for preference in before.preferences}
    return [
        preference
        for preference in after.preferences
        if earlier.get(preference.id) != _essentials(preference)
    ]


def _essentials(preference: Preference) -> tuple[object, ...]:
    return preference.state, preference.value, preference.scope, preference.exceptions
