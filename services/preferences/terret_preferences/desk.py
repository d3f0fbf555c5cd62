"""All that can be done for one user. The API and the pages both call this."""

import secrets
from dataclasses import dataclass
from typing import Any

from pydantic import Field, model_validator

from terret.errors import Invalid
from terret.feedback import MAX_NAME
from terret.model import Model, now
from terret_preferences import queries
from terret_preferences.erasure import Eraser
from terret_preferences.identity import Identity
from terret_preferences.intake import Intake, next_id
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.profile import serving, state
from terret_preferences.profile.commands import Ask, Note, Remove, Tell, in_force
from terret_preferences.queries import Export, Preference, Profiles
from terret_preferences.reading import (
    ASPECTS,
    EVERYWHERE,
    OTHER,
    Scope,
    Signal,
    check_words,
    key,
    read_statement,
)
from terret_preferences.skills import Skills
from terret_preferences.tables import feedback
from terret_preferences.users import Users
from terret_runtime.eventlog.log import EventLog


class Statement(Model):
    """An aspect and its value, or else words. In a correction, what is left out stays as it is."""

    aspect: str | None = Field(default=None, max_length=MAX_NAME)
    value: str | None = Field(default=None, max_length=MAX_NAME)
    text: str | None = Field(default=None, max_length=2_000)
    task: str | None = Field(default=None, max_length=MAX_NAME)
    setting: str | None = Field(default=None, max_length=MAX_NAME)

    @model_validator(mode="before")
    @classmethod
    def _scope_as_it_is_listed(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(scope := given.get("scope"), dict):
            return {name: value for name, value in given.items() if name != "scope"} | scope
        return given

    def signal(self, old: state.Preference | None, old_words: str | None) -> Signal:
        base = old.scope if old else EVERYWHERE
        aspect, value, words = self.aspect, self.value, None
        if self.text is not None and value is None:
            words = check_words(self.text)
            known = read_statement(words, key(self.task)) if aspect != OTHER else None
            aspect, value, words = (known.aspect, known.value, None) if known else (OTHER, None, words)
            base = known.scope if known and not old else base
        elif old and aspect in (None, old.aspect):
            aspect, value, words = old.aspect, value or old.value, old_words
        if not (words and aspect == OTHER and value is None):
            _check(aspect, value)
        given = {part: key(getattr(self, part)) for part in self.model_fields_set & {"task", "setting"}}
        return Signal("standing", aspect, value, base._replace(**given), words)


def _check(aspect: str | None, value: str | None) -> None:
    if aspect not in ASPECTS:
        raise Invalid(
            f"aspect: must be one of {', '.join(ASPECTS)}. For any other, give `text` and no `value`."
        )
    if value not in ASPECTS[aspect].values:
        raise Invalid(f"value: for {aspect} it must be one of {', '.join(ASPECTS[aspect].values)}.")


@dataclass(frozen=True)
class Desk:
    """A user is given as their agent and their `identity.who`."""

    log: EventLog
    identity: Identity
    miner: LiveMiner
    intake: Intake
    eraser: Eraser
    profiles: Profiles
    skills: Skills

    async def context(self, agent: str, who: str, scope: Scope, task_id: str | None) -> dict[str, Any]:
        profile, words = await self.profiles.get(who)
        miner, at, asked = self.miner.current, now(), None
        piece = self.identity.piece(task_id)
        fitting, arms = serving.serve(profile, scope, piece, miner)
        if piece and arms:
            self.intake.note(who, Note(agent, at, piece, scope, arms))
        if serving.worth_asking(profile, scope, at, miner):
            async with self.log.transaction() as transaction:  # stored first, so that it is never asked twice
                users = await Users(transaction, miner).load([who])
                if users.run(who, Ask(agent, at, scope)):
                    asked = queries.question(users[who].profile.questions[-1]).model_dump()
                await users.save()
        return {"instructions": [queries.served(profile, words, one) for one in fitting], "question": asked}

    async def preferences(self, who: str, *, ended: bool = False) -> list[Preference]:
        async with self.log.database.read() as sql:
            return await queries.preferences(sql, who, ended=ended)

    async def state(
        self, agent: str, who: str, statement: Statement, corrects: str | None = None
    ) -> Preference:
        async with self.log.transaction() as transaction:
            sql, at = transaction.sql, now()
            users = await Users(transaction, self.miner.current).load([who])
            old = in_force(users[who].profile, corrects) if corrects else None
            signal = statement.signal(old, users[who].words.get(corrects or ""))
            id = await next_id(sql)
            row = {
                "id": id, "key": secrets.token_bytes(16), "who": who, "received": at.timestamp(),
                "at": at.timestamp(), "type": "correction" if old else "statement", "reading": "standing",
                "data": statement.model_dump_json(exclude_unset=True).encode(),
            }  # fmt: skip
            await sql.execute(feedback.insert(), row)
            # Another replica's clock may be ahead, and this must still be the newest word.
            at = max([at, *(one.changed_at for one in users[who].profile.preferences)])
            users.run(who, Tell(agent, at, id, signal, corrects=corrects))
            await users.save()
            return (await queries.preferences(sql, who))[-1]

    async def remove(self, agent: str, who: str, preference: str) -> None:
        async with self.log.transaction() as transaction:
            users = await Users(transaction, self.miner.current).load([who])
            users.run(who, Remove(agent, now(), preference))
            await users.save()

    async def export(self, who: str) -> Export:
        async with self.log.database.read() as sql:
            return await queries.export(sql, who, await self.skills.export(sql, who))

    async def erase(self, agent: str, who: str) -> None:
        await self.eraser.erase(agent, who)
