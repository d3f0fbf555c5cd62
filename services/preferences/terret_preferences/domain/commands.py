"""What can be asked of a profile. A field called `feedback` is the id of the stored feedback behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from terret import model
from terret.api.preferences import Need, RefusalCause, Why
from terret_preferences.domain.events import Want
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_runtime.eventlog.decider import Command


@dataclass(frozen=True)
class ProfileCommand(Command):
    """A request to change one user's profile."""

    new_id: str = field(default_factory=model.new_id, kw_only=True)
    """The id for a preference or question that it creates. It brings this so that deciding stays pure."""


@dataclass(frozen=True)
class WeighFeedback(ProfileCommand):
    """Count one piece of feedback as evidence, and act on what follows from it."""

    feedback: int
    kind: str
    scope: Scope
    piece: str | None = None
    wants: tuple[Want, ...] = ()
    score: float | None = None
    miner: MinerSettings = field(kw_only=True)


@dataclass(frozen=True)
class WishCommand(ProfileCommand):
    """A command that carries something that the user wants."""

    feedback: int
    aspect: str
    value: str | None
    scope: Scope
    words: str | None = None
    """The user's own words, for the aspect `other`. They are personal data, and never enter an event."""
    repeats: frozenset[str] = frozenset()
    """The preferences whose words say the same."""
    contradicts: frozenset[str] = frozenset()
    """The preferences that cannot be followed along with it."""
    need: Need | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True)
class StatePreference(WishCommand):
    """Put a preference in force, because the user said so."""

    pinned: bool | None = None
    """None leaves it as it is."""
    preference: str | None = None
    """The preference that it corrects or confirms."""
    why: Why = "stated"


@dataclass(frozen=True)
class SuggestPreference(WishCommand):
    """Note a wish that may not be meant to last, and try it once it has recurred in enough tasks."""

    piece: str | None = None
    task: str | None = None
    """The kind of task in which it was voiced."""
    miner: MinerSettings = field(kw_only=True)


@dataclass(frozen=True)
class WithdrawPreference(ProfileCommand):
    """End what the user takes back. With no value it is any value, and with no aspect the last statement."""

    aspect: str | None
    value: str | None
    scope: Scope
    words: str | None = None
    named: frozenset[str] = frozenset()
    """The preferences that its words name."""
    feedback: int | None = None
    previous_feedback: int | None = None
    """The last thing that the user did before this, which is what "scratch that" takes back."""


@dataclass(frozen=True)
class RefuseWish(ProfileCommand):
    """Note that a wish was not stored, so that the user and the agent can be told."""

    cause: RefusalCause
    feedback: int | None = None


@dataclass(frozen=True)
class RecogniseNeed(ProfileCommand):
    """Mark a preference as a need, so that it is never left out."""

    preference: str
    need: Need


@dataclass(frozen=True)
class RemovePreference(ProfileCommand):
    """End one preference, by its id."""

    preference: str


@dataclass(frozen=True)
class AskQuestion(ProfileCommand):
    """Ask the user about an aspect that the evidence in this scope cannot settle, if there is one."""

    scope: Scope
    miner: MinerSettings = field(kw_only=True)


@dataclass(frozen=True)
class AnswerQuestion(ProfileCommand):
    """Act on the user's answer. The options are the aspect's values, and then "no preference"."""

    feedback: int
    question: str
    chosen: int


@dataclass(frozen=True)
class RecordServedTask(ProfileCommand):
    """Remember which of the instructions on trial a piece of work got."""

    piece: str
    scope: Scope
    applied: Mapping[str, bool]
    miner: MinerSettings = field(default_factory=MinerSettings, kw_only=True)
