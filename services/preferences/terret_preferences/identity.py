"""Keyed hashes in place of ids. Without the service's secret, none can be tested against a guess."""

from hashlib import blake2b
from typing import NamedTuple

PIECE_BYTES = 6


class User(NamedTuple):
    """A user of one agent. The same id at another agent is another user."""

    agent: str
    who: str
    """The keyed hash of their id, which stands for them in every table and names their stream."""


class Identity:
    """Hashes the ids of users, feedback events and tasks."""

    def __init__(self, key: bytes) -> None:
        self._keyed = blake2b(key=key, digest_size=16)

    def user(self, agent: str, user_id: str) -> User:
        """The user whom an agent knows by this id."""
        return User(agent, self._hash(f"user\0{agent}\0{user_id}").hex())

    def event_key(self, agent: str, source: str, id: str) -> bytes:
        """The idempotency key of a feedback event. It outlives erasure, and leads to no user."""
        return self._hash(f"event\0{agent}\0{len(source)}\0{source}{id}")

    def piece(self, task_id: str | None) -> str | None:
        """The keyed hash of an agent's `task_id`, which names one piece of work.

        The id may be as personal as a user's. A `task`, by contrast, is a kind of work, such as "email".
        """
        if not task_id:
            return None
        return self._hash(f"piece\0{task_id}")[:PIECE_BYTES].hex()

    def _hash(self, text: str) -> bytes:
        keyed = self._keyed.copy()
        keyed.update(text.encode(errors="surrogatepass"))
        return keyed.digest()
