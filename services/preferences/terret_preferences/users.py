"""Users' stored profiles: loaded in batches, changed by commands, and saved with their events."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import msgspec
from sqlalchemy import bindparam, select

from terret.events import Event
from terret.events.preferences import PreferenceChanged
from terret.model import now
from terret_preferences import sharing
from terret_preferences.events import (
    PreferenceInferred,
    PreferenceMoved,
    PreferenceNarrowed,
    PreferenceStated,
)
from terret_preferences.miner.settings import Miner
from terret_preferences.profile import Command, Profile, advance
from terret_preferences.profile.commands import Tell
from terret_preferences.reading import OTHER, same_subject
from terret_preferences.tables import users
from terret_runtime.database import upsert
from terret_runtime.eventlog.store import StreamAppend
from terret_runtime.eventlog.transaction import Transaction

LEDGER_STREAM = "changes"
NOBODY = Profile()
Words = dict[str, str]
"""The user's words for each `other` preference in force."""

encode = msgspec.msgpack.Encoder().encode
_profile, _words = msgspec.msgpack.Decoder(Profile).decode, msgspec.msgpack.Decoder(Words).decode
_load = select(users).where(users.c.who.in_(bindparam("whos")))
_CHANGES = (PreferenceStated, PreferenceInferred, PreferenceMoved, PreferenceNarrowed)


def decode(profile: bytes | None, words: bytes | None) -> tuple[Profile, Words]:
    return _profile(profile) if profile else NOBODY, _words(words) if words else {}


@dataclass(slots=True)
class User:
    profile: Profile
    words: Words
    version: int = 0
    agent: str | None = None
    pseudonym: str | None = None
    """All that the ledger knows them by. It is random, so erasure leaves nothing to link it to."""
    erased_at: float | None = None
    new: list[Event] = field(default_factory=list)


class Users:
    """Those whom one transaction concerns. A user's stream is named by their `who`."""

    def __init__(self, transaction: Transaction, miner: Miner) -> None:
        self._transaction, self._miner = transaction, miner
        self._loaded: dict[str, User] = {}
        self._changes: list[Event] = []
        self._holders: Counter[sharing.Holding] = Counter()

    async def load(self, whos: Collection[str]) -> Self:
        rows = (await self._transaction.sql.execute(_load, {"whos": list(whos)})).all()
        for who, agent, pseudonym, version, profile, words, erased_at in rows:
            self._loaded[who] = User(*decode(profile, words), version, agent, pseudonym, erased_at)
        return self

    def __getitem__(self, who: str) -> User:
        return self._loaded.get(who) or self._loaded.setdefault(who, User(NOBODY, {}))

    def run(self, who: str, command: Command) -> Sequence[Event]:
        """If the command is refused, the user is left as they were."""
        user = self[who]
        said = command.signal.words if isinstance(command, Tell) else None
        if isinstance(command, Tell) and command.signal.aspect == OTHER:
            command.about = frozenset(
                id for id, words in user.words.items() if said is None or same_subject(said, words)
            )
        before = user.profile
        user.profile, events = advance(before, command, self._miner)
        user.agent = command.agent
        user.new += events
        if any(isinstance(event, _CHANGES) for event in events):
            words = user.words | {
                event.preference: said for event in events if said and isinstance(event, PreferenceStated)
            }
            user.words = {one.id: words[one.id] for one in user.profile.in_force if one.aspect == OTHER}
            self._holders.update(sharing.holdings(command.agent, user.profile))
            self._holders.subtract(sharing.holdings(command.agent, before))
            self._changes += _for_the_ledger(user, before, command)
        return events

    async def save(self) -> None:
        changed = {who: user for who, user in self._loaded.items() if user.new}
        await self._transaction.append_all(
            StreamAppend(who, user.version, user.new) for who, user in changed.items()
        )
        rows = [
            {
                "who": who, "agent": user.agent, "pseudonym": user.pseudonym,
                "version": user.version + len(user.new), "profile": encode(user.profile),
                "words": encode(user.words) if user.words else None,
            }
            for who, user in changed.items()
        ]  # fmt: skip
        await upsert(self._transaction.sql, users, rows)
        if self._changes:
            await self._transaction.append(LEDGER_STREAM, self._changes)
            await sharing.recount(self._transaction, self._holders)


def _for_the_ledger(user: User, before: Profile, command: Command) -> Iterator[Event]:
    """Each change of state, with neither the preference's value nor its scope."""
    user.pseudonym = user.pseudonym or secrets.token_hex(16)
    for one in user.profile.preferences:
        old = before.preference(one.id)
        if old is None or (old.state, old.value, old.scope, old.exceptions) != (
            one.state, one.value, one.scope, one.exceptions,
        ):  # fmt: skip
            yield PreferenceChanged(
                agent=command.agent, at=now(), pseudonym=user.pseudonym, preference=one.id,
                aspect=one.aspect, state=one.state,
            )  # fmt: skip
