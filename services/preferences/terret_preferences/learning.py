"""Applies stored feedback, once it is read, to all that learns from it."""

import asyncio
import logging
import traceback
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from terret import feedback as wire
from terret.errors import TerretError
from terret_preferences import outcomes
from terret_preferences.profile import Command
from terret_preferences.profile.commands import Answer, Observe, Tell, in_order
from terret_preferences.reading import Reading, Scope, key
from terret_preferences.skills import Skills
from terret_preferences.tables import feedback
from terret_preferences.users import Users
from terret_runtime.eventlog.transaction import Transaction

logger = logging.getLogger("terret.preferences")

_previous = select(func.max(feedback.c.id)).where(
    feedback.c.who == bindparam("who"),
    feedback.c.id < bindparam("id"),
    feedback.c.reading.not_in(["nothing", "outcome", "skill", "parked"]),
)


class Lesson(NamedTuple):
    """One row of `feedback`, with what it says."""

    id: int
    who: str
    at: datetime
    piece: str | None
    data: wire.Feedback
    reading: Reading


def label(data: wire.Feedback, reading: Reading) -> str:
    """What a piece of feedback was taken for."""
    return (
        data.kind if isinstance(data, wire.Outcome | wire.Rating | wire.Answer | wire.Skill) else reading.kind
    )


def cause(error: Exception) -> str:
    """A reason to park by. An unexpected error's own text may quote the user, so only its place is logged."""
    if isinstance(error, TerretError):
        return str(error).replace("\0", "")
    logger.error(
        "%s in feedback:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return f"{type(error).__name__}; see the log."


async def learn(
    transaction: Transaction, users: Users, skills: Skills, lessons: Sequence[Lesson]
) -> dict[int, str]:
    """Gives the reason for each row that could not be applied."""
    faults, verified, rewards = {}, [], []
    for number, lesson in enumerate(lessons, 1):
        if number % 100 == 0:
            await asyncio.sleep(0)  # let `context` have its turn
        if isinstance(lesson.data, wire.Outcome):
            verified.append((lesson.who, lesson.data))
        elif isinstance(lesson.data, wire.Skill):
            rewards.append((lesson.who, lesson.data))
        if not (lesson.reading.signals or users[lesson.who].profile.habits or lesson.data.kind == "answer"):
            continue  # most feedback: it says nothing new, and there is nothing to weigh it against
        previous = None
        if any(signal.aspect is None for signal in lesson.reading.signals):
            previous = await transaction.sql.scalar(_previous, {"who": lesson.who, "id": lesson.id})
        try:
            for command in commands(lesson, previous):
                users.run(lesson.who, command)
        except Exception as error:
            faults[lesson.id] = cause(error)
    await outcomes.pass_on(transaction, verified)
    if rewards:
        await skills.learn(transaction.sql, rewards)
    return faults


def commands(lesson: Lesson, previous: int | None = None) -> Iterator[Command]:
    id, _, at, piece, data, reading = lesson
    if isinstance(data, wire.Answer):
        yield Answer(data.agent, at, id, data.question, data.chosen)
        return
    wants = tuple(
        (signal.aspect, signal.value, signal.rival is not None)
        for signal in reading.signals
        if signal.kind == "style" and signal.aspect and signal.value
    )
    kind = "choice" if isinstance(data, wire.Choice) else label(data, reading)
    score = data.score if isinstance(data, wire.Outcome | wire.Rating) else None
    yield Observe(data.agent, at, id, kind, Scope(key(data.task), key(data.setting)), piece, wants, score)
    if told := [signal for signal in reading.signals if signal.kind in ("standing", "withdrawal")]:
        for signal in in_order(told):
            yield Tell(data.agent, at, id, signal, previous=previous)
