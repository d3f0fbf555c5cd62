"""What can be asked of a profile. A field called `feedback` is the id of the stored feedback behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from terret import model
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
class StatePreference(ProfileCommand):
    """Put a preference in force, because the user said so."""

    feedback: int
    aspect: str
    value: str | None
    scope: Scope
    words: str | None = None
    """The user's own words, for the aspect `other`. They are personal data, and never enter an event."""
    same_subject: frozenset[str] = frozenset()
    """The `other` preferences whose words are about the same thing."""
    corrects: str | None = None
    """The preference that it changes."""


@dataclass(frozen=True)
class WithdrawPreference(ProfileCommand):
    """End what the user takes back. With no value it is any value, and with no aspect the last statement."""

    aspect: str | None
    value: str | None
    scope: Scope
    words: str | None = None
    same_subject: frozenset[str] = frozenset()
    previous_feedback: int | None = None
    """The last thing that the user did before this, which is what "scratch that" takes back."""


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
