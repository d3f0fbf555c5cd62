"""The bodies and replies of the preferences service. Those for skills are in `terret.skills`."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue, model_validator

from terret.model import Model

MAX_LABEL_CHARS = 512
MAX_STATEMENT_CHARS = 2_000

Status = Literal["active", "trial", "retained", "reversed", "superseded", "withdrawn", "removed"]
"""Where a preference stands. The first three are in force."""

Why = Literal[
    "stated",
    "answered",
    "corrected",
    "repeated",
    "widened",
    "narrowed",
    "helped",
    "doubted",
    "contradicted",
    "no_help",
    "outcomes_fell",
    "replaced",
    "taken_back",
    "removed",
]
"""What caused a step in a preference's history."""


class Statement(Model):
    """An aspect and its value, or else words. In a correction, what is left out stays as it is."""

    aspect: str | None = Field(default=None, max_length=MAX_LABEL_CHARS)
    value: str | None = Field(default=None, max_length=MAX_LABEL_CHARS)
    text: str | None = Field(default=None, max_length=MAX_STATEMENT_CHARS)
    task: str | None = Field(default=None, max_length=MAX_LABEL_CHARS)
    setting: str | None = Field(default=None, max_length=MAX_LABEL_CHARS)

    @model_validator(mode="before")
    @classmethod
    def _flatten_scope(cls, given: object) -> object:
        """Accept `task` and `setting` inside a `scope` too, which is how a preference lists them."""
        if not isinstance(given, dict) or not isinstance(given.get("scope"), dict):
            return given
        fields = dict(given)
        scope = fields.pop("scope")
        return fields | scope


class Reply(Model):
    """What the service answers. Unknown fields are passed over, since a newer service may add some."""

    model_config = ConfigDict(extra="ignore")


class Taken(Reply):
    """How many of the feedback events in a request were new."""

    taken: int
    repeated: int
    """Events that were known already, or are from before their user's erasure."""


class Instruction(Reply):
    """A preference as an agent is told it."""

    id: str
    text: str
    aspect: str
    value: str | None
    origin: Literal["stated", "inferred"]
    confidence: float


class Question(Reply):
    """A question for the user. Ask it if the moment suits, and send the reply as `answer` feedback."""

    id: str
    text: str
    options: list[str]
    drafts: list[str] | None = None
    """For each option but the last, the instruction for a draft in its manner, to show side by side."""


class Context(Reply):
    """What an agent should know of a user for one task."""

    instructions: list[Instruction] = []
    question: Question | None = None

    @property
    def prompt(self) -> str:
        """The instructions as text to follow a system prompt. Empty where there are none."""
        if not self.instructions:
            return ""
        lines = "".join(f"\n- {instruction.text}" for instruction in self.instructions)
        return f"\n\nThis user's preferences, which never override accuracy:{lines}"


class PreferenceScope(Reply):
    """Where a preference holds. With neither part, it holds everywhere."""

    task: str | None = None
    setting: str | None = None


class Evidence(Reply):
    """One piece of feedback. Once it has expired, only its `id` is left."""

    id: int
    at: datetime | None
    type: str | None
    reading: str | None
    data: JsonValue


class HistoryStep(Reply):
    """One change in a preference's history."""

    at: datetime
    state: Status
    why: Why
    reason: str


class TrialArm(Reply):
    """How the tasks went that had an instruction, or those that did not."""

    reactions: int
    complaints: int
    outcomes: int
    score: float | None


class Trial(Reply):
    """The test of an inferred preference: what it should change, and what was seen."""

    prediction: str
    applied: TrialArm
    held_back: TrialArm


class PreferenceDetail(Instruction):
    """A preference with where it holds, and why."""

    state: Status
    scope: PreferenceScope
    exceptions: list[PreferenceScope]
    evidence: list[Evidence]
    history: list[HistoryStep]
    trial: Trial | None


class PreferenceList(Reply):
    """A user's preferences, in the order in which they were stated or inferred."""

    preferences: list[PreferenceDetail]


class HabitDetail(Reply):
    """Evidence that is being weighed, with the chance that the user wants each value."""

    aspect: str
    scope: PreferenceScope
    chances: dict[str, float]
    evidence: list[int]


class UserExport(Reply):
    """All that is kept of a user."""

    pseudonym: str | None
    """What the ledger's entries call this user."""
    preferences: list[PreferenceDetail]
    habits: list[HabitDetail]
    questions: list[Question]
    feedback: list[Evidence]
    skills: JsonValue


class PageLink(Reply):
    """A short-lived link to a user's own page."""

    url: str
    expires_at: datetime


class MinerProject(Reply):
    """The miner's settings, and suites for it from one agent's users."""

    settings: dict[str, JsonValue]
    dev: list[dict[str, JsonValue]]
    heldout: list[dict[str, JsonValue]]


class Discarded(Reply):
    """How many parked feedback events were given up."""

    discarded: int
