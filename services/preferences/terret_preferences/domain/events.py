"""What happens to one user's profile. These events stay in the service, on a stream that erasure deletes.

They hold interpretations. A user's words are in the `feedback` rows that they refer to.
"""

from datetime import datetime
from typing import NamedTuple

from terret.api.preferences import Need, RefusalCause, Status, Why
from terret.events import Event
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import Sighting


class Want(NamedTuple):
    """A value that a piece of feedback points to."""

    aspect: str
    value: str
    rival: bool
    """Whether another explanation fits the feedback too."""


class FeedbackRead(Event, name="preferences.feedback.read"):
    """A piece of feedback counted as evidence."""

    feedback: int
    kind: str
    """The reading's kind, or `choice`, `rating` or `outcome`."""
    scope: Scope
    piece: str | None = None
    """The piece of work that it is about: a keyed hash of the agent's `task_id`."""
    wants: tuple[Want, ...] = ()
    complaint: bool = False
    """The user was displeased, and named no aspect."""
    score: float | None = None
    """A verified outcome."""


class TaskServed(Event, name="preferences.task.served"):
    """A piece of work took part in trials."""

    piece: str
    scope: Scope
    applied: dict[str, bool]
    """For each preference on trial, whether it was served or held back."""


class PreferenceStated(Event, name="preferences.preference.stated"):
    """The user stated a preference. With the id of an earlier one, it confirms or corrects that."""

    preference: str
    aspect: str
    value: str | None
    scope: Scope
    feedback: int
    why: Why
    pinned: bool = False
    need: Need | None = None
    expires_at: datetime | None = None
    overlaps: tuple[str, ...] = ()


class PreferenceSuggested(Event, name="preferences.preference.suggested"):
    """The user voiced a wish that may not be meant to last."""

    preference: str
    aspect: str
    value: str | None
    scope: Scope
    feedback: int
    sighting: Sighting
    need: Need | None = None
    expires_at: datetime | None = None


class PreferenceRepeated(Event, name="preferences.preference.repeated"):
    """The user voiced a wish again, without making it a rule."""

    preference: str
    scope: Scope
    """Where the preference holds from now on."""
    feedback: int
    sighting: Sighting


class NeedRecognised(Event, name="preferences.need.recognised"):
    """A preference that was stored as a plain one turned out to be a need."""

    preference: str
    need: Need


class WishRefused(Event, name="preferences.wish.refused"):
    """A wish was not stored."""

    cause: RefusalCause
    feedback: int | None


class PreferenceInferred(Event, name="preferences.preference.inferred"):
    """The evidence sufficed to put a preference on trial."""

    preference: str
    aspect: str
    value: str
    scope: Scope
    why: Why
    grounds: tuple[str, ...] = ()
    """The narrower preferences that it widens."""


class PreferenceMoved(Event, name="preferences.preference.moved"):
    """A preference changed its state."""

    preference: str
    state: Status
    why: Why
    feedback: int | None = None


class PreferenceNarrowed(Event, name="preferences.preference.narrowed"):
    """An inferred preference stopped holding in a part of its scope."""

    preference: str
    exception: Scope


class QuestionAsked(Event, name="preferences.question.asked"):
    """The agent was given a question for the user."""

    question: str
    aspect: str
    scope: Scope
