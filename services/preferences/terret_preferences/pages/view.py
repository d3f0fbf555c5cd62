"""What a user's page shows, worked out from all that is kept of them."""

from collections.abc import Mapping
from typing import Any, Literal

from terret.api.preferences import Evidence, PreferenceDetail, Question, UserExport
from terret_preferences.domain.state import IN_FORCE
from terret_preferences.interpretation import normalize_name

Part = Literal["task", "setting"]
PARTS: tuple[Part, ...] = ("task", "setting")
END_CHARS = 2_000


class UserView:
    """A user's preferences by state, newest first, with what their evidence refers to."""

    def __init__(self, known: UserExport) -> None:
        self.known = known
        newest_first = known.preferences[::-1]
        self.in_force = [preference for preference in newest_first if preference.state in IN_FORCE]
        self.suggested = [preference for preference in newest_first if preference.state == "suggested"]
        current = {*IN_FORCE, "suggested"}
        self.ended = [preference for preference in newest_first if preference.state not in current]
        self.is_empty = not (known.preferences or known.feedback or known.skills or known.refused)
        self._feedback = {piece.id: piece for piece in known.feedback}
        self._names: dict[Part, dict[str, str]] = {part: {} for part in PARTS}
        self._drafts: dict[int, str] = {}
        latest_drafts = {}
        for piece in known.feedback:
            data = self.data(piece)
            self._note_names(data)
            work = (data.get("task"), data.get("task_id"))
            if data.get("role") == "agent":
                latest_drafts[work] = data["text"]
            elif data.get("role") == "user" and work in latest_drafts:
                self._drafts[piece.id] = latest_drafts.pop(work)

    def name(self, part: Part, name: str) -> str:
        """A task or setting as the agent last wrote it. A scope holds it in a spelling for comparison."""
        return self._names[part].get(name, name)

    def choices(self, part: Part, preference: PreferenceDetail | None = None) -> list[str]:
        """What a preference can be narrowed to: the names that the agent has used, and its present one."""
        names = set(self._names[part].values())
        present = getattr(preference.scope, part) if preference else None
        if present:
            names.add(self.name(part, present))
        return sorted(names, key=str.casefold)

    def feedback(self, id: int | None) -> Evidence | None:
        """A piece of feedback, if it is still kept."""
        return self._feedback.get(id) if id else None

    def draft_before(self, piece: Evidence) -> str | None:
        """What the agent had written when the user sent a message, if the agent passed that on."""
        return self._drafts.get(piece.id)

    def question(self, id: str) -> Question | None:
        """A question that the user was asked."""
        return next((question for question in self.known.questions if question.id == id), None)

    @staticmethod
    def data(piece: Evidence) -> Mapping[str, Any]:
        """The fields of a piece of feedback. One that has expired or cannot be decoded has none."""
        return piece.data if isinstance(piece.data, dict) else {}

    @staticmethod
    def shortened(text: str) -> str:
        """A text as evidence. A long one keeps both its ends, where a wish would be."""
        if len(text) <= 2 * END_CHARS:
            return text
        return f"{text[:END_CHARS]} […] {text[-END_CHARS:]}"

    def _note_names(self, data: Mapping[str, Any]) -> None:
        for part in PARTS:
            written = data.get(part) or ""
            if name := normalize_name(written):
                self._names[part][name] = written
