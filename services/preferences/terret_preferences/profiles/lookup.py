"""Reads one user's profile with one query and no cache, so every replica answers from the last commit."""

from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import bindparam, select

from terret.model import now
from terret_preferences.domain import PROFILE, PROFILE_SNAPSHOTS
from terret_preferences.domain.expiry import as_of
from terret_preferences.domain.state import Profile
from terret_preferences.identity import User
from terret_preferences.profiles.words import Words, decode_words
from terret_preferences.tables import users
from terret_runtime.eventlog.log import EventLog
from terret_runtime.eventlog.snapshots import revision_of
from terret_runtime.tables import snapshots

_is_current_snapshot = (snapshots.c.stream == users.c.who) & (snapshots.c.revision == revision_of(PROFILE))
_stored_user = (
    select(snapshots.c.state, users.c.words, users.c.pseudonym)
    .select_from(users.outerjoin(snapshots, _is_current_snapshot))
    .where(users.c.who == bindparam("who"), users.c.agent.is_not(None))
)


class KnownUser(NamedTuple):
    """A user's profile, and what is kept beside it."""

    profile: Profile
    words: Words
    pseudonym: str | None


async def look_up_user(log: EventLog, user: User) -> KnownUser:
    """What is known of a user now, which for a new or an erased one is nothing."""
    rows = await log.database.look_up(_stored_user, {"who": user.who})
    if not rows:
        return KnownUser(PROFILE.initial, {}, None)
    [(snapshot, words, pseudonym)] = rows
    stored = await _profile(log, user.who, snapshot)
    return KnownUser(as_of(stored, user.agent, now()), decode_words(words), pseudonym)


async def _profile(log: EventLog, who: str, snapshot: bytes | None) -> Profile:
    """A user's profile, from its snapshot. With no usable one, as after an upgrade, from its events."""
    if snapshot:
        with suppress(ValueError):
            return PROFILE_SNAPSHOTS.decode(snapshot)
    return await log.load(PROFILE, who)
