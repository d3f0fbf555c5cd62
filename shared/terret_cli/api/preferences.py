"""The preferences service's routes."""

from urllib.parse import quote

from terret.api.preferences import (
    Discarded,
    MinerProject,
    PreferenceDetail,
    PreferenceList,
    Statement,
    UserExport,
)
from terret.errors import Invalid
from terret_cli.api.transport import Transport

AGENT = "/preferences/v1/agents/{agent}"


class PreferencesApi:
    """What is known of each user."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def of_user(self, user: str, *, ended: bool) -> PreferenceList:
        """A user's preferences and suggestions and, with `ended`, the past ones too."""
        return self._transport.get("agent", f"{_user_path(user)}/preferences", PreferenceList, ended=ended)

    def state(self, user: str, body: Statement) -> PreferenceDetail:
        """State a preference."""
        return self._transport.post("agent", f"{_user_path(user)}/preferences", PreferenceDetail, body)

    def correct(self, user: str, id: str, body: Statement) -> PreferenceDetail:
        """Change a preference."""
        return self._transport.call("agent", "PATCH", _preference_path(user, id), PreferenceDetail, body)

    def confirm(self, user: str, id: str) -> PreferenceDetail:
        """Put a suggested or ended preference in force."""
        return self._transport.call(
            "agent", "POST", f"{_preference_path(user, id)}/confirm", PreferenceDetail
        )

    def remove(self, user: str, id: str) -> None:
        """Remove a preference."""
        self._transport.send("agent", "DELETE", _preference_path(user, id))

    def export_user(self, user: str) -> UserExport:
        """All that is kept of a user."""
        return self._transport.get("agent", _user_path(user), UserExport)

    def erase_user(self, user: str) -> None:
        """Erase a user for good."""
        self._transport.send("agent", "DELETE", _user_path(user))

    def discard_parked_feedback(self) -> Discarded:
        """Give up on all parked feedback."""
        return self._transport.call("operator", "DELETE", "/preferences/v1/parked/feedback", Discarded)

    def miner_project(self) -> MinerProject:
        """The miner's settings, and suites for it from this agent's users."""
        return self._transport.get("operator", f"{AGENT}/miner", MinerProject)


def _user_path(user: str) -> str:
    return f"{AGENT}/users/{_path_segment(user)}"


def _preference_path(user: str, id: str) -> str:
    return f"{_user_path(user)}/preferences/{_path_segment(id)}"


def _path_segment(id: str) -> str:
    """Dots are escaped too, or the id `..` would lead to another route."""
    if not id:
        raise Invalid("An id cannot be empty.")
    return quote(id, safe="", errors="surrogateescape").replace(".", "%2E")
