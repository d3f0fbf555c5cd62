"""Fills a store with many users in bulk, since reading a statement from each would take an hour."""

import random
import secrets
import time

from terret_preferences.domain import PROFILE
from terret_preferences.domain.commands import StatePreference, WeighFeedback
from terret_preferences.domain.events import Want
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.interpretation import embedding_model
from terret_preferences.profiles.embeddings import embed, encode_vectors
from terret_preferences.profiles.words import encode_words
from terret_preferences.tables import embeddings, feedback, users
from terret_runtime.eventlog.snapshots import VersionedState, write_snapshots
from terret_runtime.eventlog.store import StreamAppend
from tests.benchmarks.preferences import ranking

PAGE = 2_000
TALKATIVE = 50
"""One user in this many has forty preferences in their own words."""
EMAIL = Scope("email")


def history(*commands):
    events = []
    for command in commands:
        events += PROFILE.decide(PROFILE.fold(PROFILE.initial, events), command)
    return events


def kinds():
    """The events and words of a user with one statement, of one with a trial too, and of talkative ones."""
    short = StatePreference("support", 1, "length", "shorter", EMAIL)
    casual = (Want("tone", "casual", False),)
    correction = WeighFeedback("support", 1, "style", EMAIL, wants=casual, miner=MinerSettings())
    tastes = [preference for preference, _ in ranking.tastes()]
    talkative = [ranking.stated(random.Random(seed).sample(tastes, ranking.HELD)) for seed in range(21)]
    return (history(short), {}), (history(short, *[correction] * 3), {}), talkative


async def fill(log, identity, count):
    """Store `count` users, with the events, snapshots, words and vectors that the service would."""
    plain, on_trial, talkative = kinds()
    profiles = {
        id(events): PROFILE.fold(PROFILE.initial, events) for events, _ in [plain, on_trial, *talkative]
    }
    async with log.transaction() as transaction:
        cited = {"id": 1, "key": secrets.token_bytes(16), "received": time.time(), "reading": ""}
        await transaction.sql.execute(feedback.insert(), cited)
    for start in range(0, count, PAGE):
        page = {}
        for number in range(start, min(start + PAGE, count)):
            kind = on_trial if number % 5 == 0 else plain
            if number % TALKATIVE == 1:
                kind = talkative[number % len(talkative)]
            page[identity.user("support", f"user-{number}").who] = kind
        async with log.transaction() as transaction:
            await _store(transaction, page, profiles)


async def _store(transaction, page, profiles):
    sql = transaction.sql
    await transaction.append_all(StreamAppend(who, 0, events) for who, (events, _) in page.items())
    states = {who: VersionedState(profiles[id(events)], len(events)) for who, (events, _) in page.items()}
    await write_snapshots(sql, PROFILE, states)
    rows = [
        {"who": who, "agent": "support", "words": encode_words(words)} for who, (_, words) in page.items()
    ]
    await sql.execute(users.insert(), rows)
    vectors = [
        {"who": who, "model": embedding_model(), "vectors": encode_vectors(embed(words.values(), {}))}
        for who, (_, words) in page.items()
        if words
    ]
    await sql.execute(embeddings.insert(), vectors)
