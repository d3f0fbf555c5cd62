"""A profile: all that is known of one user. Every list in it has a limit."""

from dataclasses import dataclass
from datetime import datetime

from terret.api.preferences import Need, RefusalCause, Status, Why
from terret.errors import NotFound
from terret_preferences.domain.belief import Belief, chance
from terret_preferences.domain.scope import Scope

IN_FORCE = frozenset({"active", "trial", "retained"})
MAX_IN_FORCE = 200
MAX_SUGGESTED = 50
MAX_ENDED = 50
MAX_REFUSALS = 20
MAX_HABITS = 200
MAX_EXCEPTIONS = 200
MAX_QUESTIONS = 200
MAX_EVIDENCE = 12
MAX_TRIAL_TASKS = 80
MAX_HISTORY = 20


@dataclass(frozen=True)
class Tally:
    """A number of tasks, and the sum of their scores."""

    tasks: int = 0
    total: float = 0.0

    def plus(self, score: float) -> "Tally":
        """The tally with one more task."""
        return Tally(self.tasks + 1, self.total + score)

    @property
    def mean(self) -> float:
        """The mean score of a tally that is not empty."""
        return self.total / self.tasks


@dataclass(frozen=True)
class Observation:
    """One sign that the user wants a value."""

    feedback: int
    value: str
    scope: Scope
    piece: str | None
    forced: bool
    """The user had to choose among options, which says less than a correction."""
    rival: bool
    """Another explanation fits too."""


@dataclass(frozen=True)
class Habit:
    """The evidence on one aspect in one scope, whether or not it amounts to a preference."""

    aspect: str
    scope: Scope
    belief: Belief
    observations: tuple[Observation, ...] = ()
    last_piece: str | None = None
    """The last piece of work that changed the belief."""
    outcomes: Tally = Tally()
    """Verified scores of work that was done with no instruction on this aspect."""

    def support(self, value: str | None) -> list[Observation]:
        """The observations that point to a value."""
        return [observation for observation in self.observations if observation.value == value]


@dataclass(frozen=True)
class TrialTask:
    """One piece of work in a trial."""

    piece: str
    scope: Scope
    applied: bool
    complained: bool | None = None
    """None until the user reacts."""


@dataclass(frozen=True)
class Transition:
    """One step in a preference's history."""

    at: datetime
    state: Status
    why: Why
    feedback: int | None = None
    """What the user said that ended it."""


@dataclass(frozen=True)
class Sighting:
    """One task in which the user voiced a wish without making it a rule."""

    at: datetime
    piece: str | None
    task: str | None


@dataclass(frozen=True)
class Refusal:
    """A wish that was not stored."""

    at: datetime
    cause: RefusalCause
    feedback: int | None


@dataclass(frozen=True)
class Preference:
    """Something that the user wants, may want, or once wanted. It is stated, or else inferred."""

    id: str
    aspect: str
    value: str | None
    """None for the aspect `other`, whose words are kept beside the profile."""
    scope: Scope
    stated: bool
    state: Status
    history: tuple[Transition, ...]
    evidence: tuple[int, ...]
    """Ids of stored feedback."""
    exceptions: tuple[Scope, ...] = ()
    trial_tasks: tuple[TrialTask, ...] = ()
    outcomes_with: Tally = Tally()
    outcomes_without: Tally = Tally()
    pinned: bool = False
    need: Need | None = None
    expires_at: datetime | None = None
    overlaps: tuple[str, ...] = ()
    """Older preferences that it repeats or contradicts, which stay as they hold elsewhere or longer."""
    sightings: tuple[Sighting, ...] = ()

    @property
    def has_ended(self) -> bool:
        """Whether it is neither in force nor suggested."""
        return self.state not in IN_FORCE and self.state != "suggested"

    @property
    def is_essential(self) -> bool:
        """Whether it is served however many others there are."""
        return self.pinned or self.need is not None

    @property
    def changed_at(self) -> datetime:
        """The time of its last transition."""
        return self.history[-1].at

    @property
    def why(self) -> Why:
        """The cause of its last transition."""
        return self.history[-1].why

    @property
    def is_inference_in_force(self) -> bool:
        """Whether it is on trial, or has passed one."""
        return self.state in ("trial", "retained")

    def holds_in(self, scope: Scope) -> bool:
        """Whether it is in force in a scope."""
        if self.state not in IN_FORCE or not self.scope.covers(scope):
            return False
        return not any(exception.covers(scope) for exception in self.exceptions)

    def trial_task(self, piece: str | None) -> TrialTask | None:
        """A piece of work in its trial, if that took part."""
        for task in reversed(self.trial_tasks):
            if task.piece == piece:
                return task
        return None

    def was_applied(self, piece: str | None) -> bool:
        """Whether a piece of work had the instruction. Work outside its trial is taken to have had it."""
        task = self.trial_task(piece)
        return task is None or task.applied


@dataclass(frozen=True)
class AskedQuestion:
    """A question that an agent was given for the user."""

    id: str
    aspect: str
    scope: Scope
    at: datetime


@dataclass(frozen=True)
class Profile:
    """One user's preferences, the evidence for more, and the questions that they were asked."""

    preferences: tuple[Preference, ...] = ()
    """In the order in which they were stated or inferred."""
    habits: tuple[Habit, ...] = ()
    questions: tuple[AskedQuestion, ...] = ()
    refusals: tuple[Refusal, ...] = ()

    @property
    def in_force(self) -> list[Preference]:
        """The preferences that can be served."""
        return [preference for preference in self.preferences if preference.state in IN_FORCE]

    @property
    def current(self) -> list[Preference]:
        """The preferences that are in force or suggested."""
        return [preference for preference in self.preferences if not preference.has_ended]

    def preference(self, id: str) -> Preference | None:
        """The preference with this id, ended or not."""
        for preference in self.preferences:
            if preference.id == id:
                return preference
        return None

    def require(self, id: str, *, ended: bool = False) -> Preference:
        """The preference with this id, which may have ended only with `ended`. Raises `NotFound`."""
        preference = self.preference(id)
        if preference is None or (preference.has_ended and not ended):
            raise NotFound("This user has no such preference.")
        return preference

    def question(self, id: str) -> AskedQuestion | None:
        """The question with this id."""
        for question in self.questions:
            if question.id == id:
                return question
        return None

    def habit(self, aspect: str, scope: Scope) -> Habit | None:
        """The evidence on an aspect in exactly this scope."""
        for habit in self.habits:
            if habit.aspect == aspect and habit.scope == scope:
                return habit
        return None

    def inferred_from(self, habit: Habit) -> Preference | None:
        """The inference in force that rests on a habit."""
        for preference in self.preferences:
            is_alike = preference.aspect == habit.aspect and preference.scope == habit.scope
            if is_alike and preference.is_inference_in_force:
                return preference
        return None

    def inferences_of(self, aspect: str, value: str | None) -> list[Preference]:
        """The inferences of this value that are in force, in any scope."""
        return [
            preference
            for preference in self.preferences
            if preference.value == value and preference.aspect == aspect and preference.is_inference_in_force
        ]

    def inferred_words(self, scope: Scope) -> list[Preference]:
        """The preferences in the user's own words that hold in a scope because they recurred."""
        return [
            preference
            for preference in self.preferences
            if preference.value is None and preference.is_inference_in_force and preference.holds_in(scope)
        ]

    def needs_holdout(self, trial: Preference) -> bool:
        """Whether a trial must hold its instruction back from some tasks.

        That may cost the user corrections, so it is spared where they asked for the value here and it has
        passed a trial elsewhere. What was widened, or is in doubt, has no such corrections behind it.
        """
        if trial.why != "repeated" or trial.value is None:
            return True
        return not any(other.state == "retained" for other in self.inferences_of(trial.aspect, trial.value))

    def governing(self, scope: Scope) -> dict[str, Preference]:
        """For each aspect, the narrowest statement that holds here, or else the narrowest inference."""
        found: dict[str, Preference] = {}
        for preference in self.preferences:
            applies = preference.value and preference.holds_in(scope)
            if applies and _outranks(preference, found.get(preference.aspect)):
                found[preference.aspect] = preference
        return found

    def confidence(self, preference: Preference) -> float:
        """The chance that the user wants a preference: 1 for a statement, and 0 unless it is in force."""
        if preference.state not in IN_FORCE:
            return 0.0
        if preference.stated:
            return 1.0
        if preference.value is None:  # the rule of succession
            return (len(preference.sightings) + 1) / (len(preference.sightings) + 2)
        habit = self.habit(preference.aspect, preference.scope)
        return chance(habit.belief, preference.value) if habit else 1.0


def bears_on(habit: Habit, scope: Scope, governing: dict[str, Preference]) -> bool:
    """Whether work in a scope is evidence for a habit: it is the same kind of task, or got its inference."""
    if habit.scope == scope or (scope.task and habit.scope == Scope(scope.task)):
        return True
    served = governing.get(habit.aspect)
    return served is not None and served.scope == habit.scope and not served.stated


def _outranks(later: Preference, earlier: Preference | None) -> bool:
    if earlier is None:
        return True
    if later.stated != earlier.stated:
        return later.stated
    if later.stated and later.scope.specificity == earlier.scope.specificity:
        return later.changed_at >= earlier.changed_at
    return later.scope.specificity >= earlier.scope.specificity
