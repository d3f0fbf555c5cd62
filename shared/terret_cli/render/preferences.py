"""A user's preferences."""

from collections.abc import Sequence

from rich.console import RenderableType

from terret.api.preferences import PreferenceDetail
from terret_cli.console import table


def preference_table(preferences: Sequence[PreferenceDetail]) -> RenderableType:
    """One row for each preference, with the reason for its latest step."""
    if not preferences:
        return "There are none."
    return table(("id", "instruction", "where", "state", "why"), map(_row, preferences))


def _row(preference: PreferenceDetail) -> tuple[str, ...]:
    scope = preference.scope
    where = ", ".join(part for part in (scope.task, scope.setting) if part) or "everywhere"
    state: list[str] = [preference.state]
    if preference.confidence:
        state = [f"{preference.state} ({preference.confidence:.0%})"]
    if preference.pinned:
        state.append("pinned")
    if preference.expires_at:
        state.append(f"until {preference.expires_at:%Y-%m-%d %H:%M %Z}")
    text = preference.words or preference.text
    return preference.id, text, where, ", ".join(state), preference.history[-1].reason
