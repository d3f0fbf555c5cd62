"""Changing one user's preferences. A user is waiting for each answer, so a failure raises `TerretError`."""

import asyncio
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from terret.api.preferences import (
    PreferenceDetail,
    PreferenceList,
    QuotedWish,
    QuotedWithdrawal,
    Statement,
    Wishes,
)
from terret.client.connection import Connection
from terret.errors import Invalid, explain

TIMEOUT_S = 60
"""These calls wait for a commit, and an erasure for files to be rewritten."""


class Preferences:
    """One user's preferences."""

    def __init__(self, connection: Connection, user: str) -> None:
        self._connection = connection
        self._user = user

    def list(self, *, ended: bool = False) -> list[PreferenceDetail]:
        """Those that are in force or suggested. With `ended`, the latest past ones too."""
        reply = _send(self._connection, "GET", self._user, "/preferences", params={"ended": ended})
        return PreferenceList.model_validate_json(reply).preferences

    def state(
        self,
        text: str,
        *,
        task: str | None = None,
        setting: str | None = None,
        pinned: bool | None = None,
        expires_at: datetime | None = None,
    ) -> PreferenceDetail:
        """Put words in force at once. Raises `Refused` if they are dishonest or hold a secret."""
        body = _body(Statement, text=text, task=task, setting=setting, pinned=pinned, expires_at=expires_at)
        reply = _send(self._connection, "POST", self._user, "/preferences", json=body)
        return PreferenceDetail.model_validate_json(reply)

    def confirm(self, id: str) -> PreferenceDetail:
        """Put a suggested, inferred or ended preference in force."""
        reply = _send(self._connection, "POST", self._user, f"/preferences/{_segment(id)}/confirm")
        return PreferenceDetail.model_validate_json(reply)

    def remove(self, id: str) -> None:
        """End a preference, or turn down a suggestion."""
        _send(self._connection, "DELETE", self._user, f"/preferences/{_segment(id)}")

    def erase(self) -> None:
        """Erase all that is kept of the user. This cannot be undone."""
        _send(self._connection, "DELETE", self._user, "")


class AsyncPreferences:
    """`Preferences` for an event loop."""

    def __init__(self, blocking: Preferences) -> None:
        self._blocking = blocking

    async def list(self, *, ended: bool = False) -> list[PreferenceDetail]:
        """Those that are in force or suggested. With `ended`, the latest past ones too."""
        return await asyncio.to_thread(self._blocking.list, ended=ended)

    async def state(
        self,
        text: str,
        *,
        task: str | None = None,
        setting: str | None = None,
        pinned: bool | None = None,
        expires_at: datetime | None = None,
    ) -> PreferenceDetail:
        """Put words in force at once. Raises `Refused` if they are dishonest or hold a secret."""
        return await asyncio.to_thread(
            self._blocking.state, text, task=task, setting=setting, pinned=pinned, expires_at=expires_at
        )

    async def confirm(self, id: str) -> PreferenceDetail:
        """Put a suggested, inferred or ended preference in force."""
        return await asyncio.to_thread(self._blocking.confirm, id)

    async def remove(self, id: str) -> None:
        """End a preference, or turn down a suggestion."""
        await asyncio.to_thread(self._blocking.remove, id)

    async def erase(self) -> None:
        """Erase all that is kept of the user. This cannot be undone."""
        await asyncio.to_thread(self._blocking.erase)


def remember(connection: Connection, user: str, **wish: object) -> Wishes:
    """Send a `QuotedWish` with these fields."""
    reply = _send(connection, "POST", user, "/remember", json=_body(QuotedWish, **wish))
    return Wishes.model_validate_json(reply)


def forget(connection: Connection, user: str, quote: str, id: str | None) -> Wishes:
    """Send a `QuotedWithdrawal`."""
    reply = _send(connection, "POST", user, "/forget", json=_body(QuotedWithdrawal, quote=quote, id=id))
    return Wishes.model_validate_json(reply)


def user_path(connection: Connection, user: str) -> str:
    """The path under which a user's routes lie."""
    return f"/preferences/v1/agents/{connection.agent}/users/{_segment(user)}"


def _segment(id: str) -> str:
    """An id in a path, where a bare "." or ".." would be taken for a step."""
    if not id:
        raise Invalid("An id cannot be empty.")
    return quote(id, safe="").replace(".", "%2E")


def _body(kind: type[BaseModel], **fields: object) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return kind.model_validate(given).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise Invalid(explain(error)) from None


def _send(connection: Connection, method: str, user: str, route: str, **options: Any) -> bytes:
    path = user_path(connection, user) + route
    return connection.request(method, path, timeout=TIMEOUT_S, **options).content
