"""What each event does to a profile. No setting of the miner enters, so a replay gives the same profile."""

from dataclasses import replace
from datetime import timedelta

from terret.events import Event
from terret_preferences.domain import belief
from terret_preferences.domain.events import (
    FeedbackRead,
    NeedRecognised,
    PreferenceInferred,
    PreferenceMoved,
    PreferenceNarrowed,
    PreferenceRepeated,
    PreferenceStated,
    PreferenceSuggested,
    QuestionAsked,
    TaskServed,
    WishRefused,
)
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import (
    MAX_ENDED,
    MAX_EVIDENCE,
    MAX_EXCEPTIONS,
    MAX_HABITS,
    MAX_HISTORY,
    MAX_QUESTIONS,
    MAX_REFUSALS,
    MAX_SUGGESTED,
    MAX_TRIAL_TASKS,
    AskedQuestion,
    Habit,
    Observation,
    Preference,
    Profile,
    Refusal,
    Sighting,
    Transition,
    TrialTask,
    bears_on,
)

WIDENED_ODDS = 8.0
"""The odds of a value in a new kind of task, where the user has kept it in several others."""
EVIDENCE_PER_GROUND = 3
"""How much of each narrower preference's evidence a widened one cites."""
TASK_GAP = timedelta(hours=1)
"""Where the agent names no piece of work, messages that are this far apart belong to separate ones."""


def evolve(profile: Profile, event: Event) -> Profile:  # noqa: C901
    """The profile after an event."""
    match event:
        case FeedbackRead():
            return _feedback_read(profile, event)
        case TaskServed():
            return _task_served(profile, event)
        case PreferenceStated():
            return _stated(profile, event)
        case PreferenceSuggested():
            return _suggested(profile, event)
        case PreferenceRepeated():
            return _repeated(profile, event)
        case NeedRecognised():
            return _with_preference(profile, replace(profile.require(event.preference), need=event.need))
        case WishRefused():
            refusal = Refusal(event.at, event.cause, event.feedback)
            return replace(profile, refusals=(*profile.refusals, refusal)[-MAX_REFUSALS:])
        case PreferenceInferred():
            return _inferred(profile, event)
        case PreferenceMoved():
            return _moved(profile, event)
        case PreferenceNarrowed():
            return _narrowed(profile, event)
        case QuestionAsked():
            asked = AskedQuestion(event.question, event.aspect, event.scope, event.at)
            return replace(profile, questions=(*profile.questions, asked)[-MAX_QUESTIONS:])
    return profile


def _feedback_read(profile: Profile, read: FeedbackRead) -> Profile:
    governing = profile.governing(read.scope)
    forced = read.kind == "choice"
    observations = {
        want.aspect: Observation(read.feedback, want.value, read.scope, read.piece, forced, want.rival)
        for want in read.wants
    }
    habits = []
    for habit in (*profile.habits, *_new_habits(profile, list(observations), read.scope)):
        if bears_on(habit, read.scope, governing):
            served = governing.get(habit.aspect)
            observation = observations.get(habit.aspect)
            habit = _habit_after(profile, habit, read, observation, served)
            if belief.is_faded(habit.belief) and not observation and not served:
                continue
        habits.append(habit)
    for served in (*governing.values(), *profile.inferred_words(read.scope)):
        if not served.stated:
            profile = _with_preference(profile, _trial_after(served, read, observations.get(served.aspect)))
    return replace(profile, habits=_within_limit(profile, habits))


def _new_habits(profile: Profile, aspects: list[str], scope: Scope) -> list[Habit]:
    """The habits that evidence on these aspects begins. What is seen in a setting counts for its task too."""
    scopes = [scope]
    if scope.task and scope.setting:
        scopes.append(Scope(scope.task))
    return [
        Habit(aspect, where, belief.prior(aspect))
        for aspect in aspects
        for where in scopes
        if not profile.habit(aspect, where)
    ]


def _within_limit(profile: Profile, habits: list[Habit]) -> tuple[Habit, ...]:
    """Drop the oldest habits that are too many, but none that an inference rests on."""
    excess = len(habits) - MAX_HABITS
    if excess <= 0:
        return tuple(habits)
    unused = [habit for habit in habits if not profile.inferred_from(habit)]
    dropped = unused[:excess]
    return tuple(habit for habit in habits if habit not in dropped)


def _habit_after(
    profile: Profile,
    habit: Habit,
    read: FeedbackRead,
    observation: Observation | None,
    served: Preference | None,
) -> Habit:
    """A habit after feedback that bears on it. A piece of work counts once, however much is said of it."""
    if read.score is not None:
        return habit if served else replace(habit, outcomes=habit.outcomes.plus(read.score))
    if observation:
        return _with_observation(profile, habit, observation)
    if read.complaint or read.kind == "choice" or (read.piece and read.piece == habit.last_piece):
        return habit
    held = served.value if served else None
    applied = served is None or served.was_applied(read.piece)
    odds = belief.after_no_correction(habit.belief, held, applied=applied)
    return replace(habit, belief=odds, last_piece=read.piece)


def _with_observation(profile: Profile, habit: Habit, new: Observation) -> Habit:
    if new.piece and any(old.piece == new.piece for old in habit.support(new.value)):
        return habit
    familiar = bool(profile.inferences_of(habit.aspect, new.value))
    odds = belief.after_observation(habit.belief, new.value, forced=new.forced, familiar=familiar)
    observations = (*habit.observations, new)[-MAX_EVIDENCE:]
    return replace(habit, belief=odds, observations=observations, last_piece=new.piece)


def _trial_after(preference: Preference, read: FeedbackRead, observation: Observation | None) -> Preference:
    """An inferred preference after feedback on work that it governs."""
    if read.score is not None:
        if preference.was_applied(read.piece):
            return replace(preference, outcomes_with=preference.outcomes_with.plus(read.score))
        return replace(preference, outcomes_without=preference.outcomes_without.plus(read.score))
    if observation and observation.value == preference.value:
        preference = replace(preference, evidence=(*preference.evidence, read.feedback)[-MAX_EVIDENCE:])
    if read.kind == "choice":
        return preference
    return _with_reaction(preference, read.piece, complained=observation is not None or read.complaint)


def _with_reaction(preference: Preference, piece: str | None, *, complained: bool) -> Preference:
    """A preference after a reaction to a piece of work in its trial. A complaint outweighs later praise."""
    task = preference.trial_task(piece)
    if task is None or task.complained:
        return preference
    reacted = replace(task, complained=complained)
    tasks = [reacted if other is task else other for other in preference.trial_tasks]
    return replace(preference, trial_tasks=tuple(tasks))


def _task_served(profile: Profile, event: TaskServed) -> Profile:
    for preference in profile.preferences:
        if preference.id in event.applied:
            task = TrialTask(event.piece, event.scope, event.applied[preference.id])
            tasks = (*preference.trial_tasks, task)[-MAX_TRIAL_TASKS:]
            profile = _with_preference(profile, replace(preference, trial_tasks=tasks))
    return profile


def _stated(profile: Profile, event: PreferenceStated) -> Profile:
    earlier = profile.preference(event.preference)
    earlier_evidence = earlier.evidence if earlier and earlier.value == event.value else ()
    stated = Preference(
        id=event.preference,
        aspect=event.aspect,
        value=event.value,
        scope=event.scope,
        stated=True,
        state="active",
        history=earlier.history if earlier else (),
        evidence=(*earlier_evidence, event.feedback)[-MAX_EVIDENCE:],
        pinned=event.pinned,
        need=event.need,
        expires_at=event.expires_at,
        overlaps=event.overlaps,
    )
    stated = _with_transition(stated, Transition(event.at, "active", event.why))
    others = [_without_overlap(other, stated.id) for other in profile.preferences if other is not earlier]
    profile = replace(profile, preferences=(*others, stated))
    if earlier:
        profile = _without_evidence(profile, earlier.aspect, earlier.scope)
    return _without_evidence(profile, event.aspect, event.scope)


def _without_overlap(preference: Preference, restated: str) -> Preference:
    """A preference that is stated again says for itself what it overlaps, since its words may be new."""
    if restated not in preference.overlaps:
        return preference
    return replace(preference, overlaps=tuple(id for id in preference.overlaps if id != restated))


def _suggested(profile: Profile, event: PreferenceSuggested) -> Profile:
    suggested = Preference(
        id=event.preference,
        aspect=event.aspect,
        value=event.value,
        scope=event.scope,
        stated=False,
        state="suggested",
        history=(Transition(event.at, "suggested", "suggested"),),
        evidence=(event.feedback,),
        need=event.need,
        expires_at=event.expires_at,
        sightings=(event.sighting,),
    )
    kept = list(profile.preferences)
    waiting = [preference for preference in kept if preference.state == "suggested"]
    if len(waiting) >= MAX_SUGGESTED:
        kept.remove(min(waiting, key=lambda other: (other.is_essential, other.sightings[-1].at)))
    return replace(profile, preferences=(*kept, suggested))


def _repeated(profile: Profile, event: PreferenceRepeated) -> Profile:
    preference = profile.require(event.preference)
    sightings = preference.sightings
    if not any(_is_same_task(earlier, event.sighting) for earlier in sightings):
        sightings = (*sightings, event.sighting)[-MAX_EVIDENCE:]
    evidence = (*preference.evidence, event.feedback)[-MAX_EVIDENCE:]
    preference = replace(preference, scope=event.scope, sightings=sightings, evidence=evidence)
    return _with_preference(profile, _with_reaction(preference, event.sighting.piece, complained=True))


def _is_same_task(earlier: Sighting, later: Sighting) -> bool:
    if earlier.piece or later.piece:
        return earlier.piece == later.piece
    return earlier.task == later.task and abs(later.at - earlier.at) < TASK_GAP


def _inferred(profile: Profile, event: PreferenceInferred) -> Profile:
    habit = profile.habit(event.aspect, event.scope)
    if event.grounds or habit is None:
        others = [other for other in profile.habits if other is not habit]
        habit = Habit(event.aspect, event.scope, belief.prior(event.aspect) | {event.value: WIDENED_ODDS})
        profile = replace(profile, habits=(*others, habit))
    evidence = [observation.feedback for observation in habit.support(event.value)]
    for preference in profile.preferences:
        if preference.id in event.grounds:
            evidence += preference.evidence[-EVIDENCE_PER_GROUND:]
    inferred = Preference(
        id=event.preference,
        aspect=event.aspect,
        value=event.value,
        scope=event.scope,
        stated=False,
        state="trial",
        history=(Transition(event.at, "trial", event.why),),
        evidence=tuple(evidence[-MAX_EVIDENCE:]),
        outcomes_without=habit.outcomes,
    )
    return replace(profile, preferences=(*profile.preferences, inferred))


def _narrowed(profile: Profile, event: PreferenceNarrowed) -> Profile:
    preference = profile.preference(event.preference)
    if preference is None:
        return profile
    preference = _with_transition(preference, Transition(event.at, preference.state, "narrowed"))
    exceptions = (*preference.exceptions, event.exception)[-MAX_EXCEPTIONS:]
    return _with_preference(profile, replace(preference, exceptions=exceptions))


def _moved(profile: Profile, event: PreferenceMoved) -> Profile:
    preference = profile.preference(event.preference)
    if preference is None:
        return profile
    moved = _with_transition(preference, Transition(event.at, event.state, event.why, event.feedback))
    if event.state != "retained":
        moved = replace(moved, trial_tasks=())
    profile = _with_preference(profile, moved)
    if event.state in ("withdrawn", "removed"):
        profile = _without_evidence(profile, moved.aspect, moved.scope)
    elif event.state == "reversed":
        changed = profile.habit(moved.aspect, moved.scope)
        habits = [_restarted(habit, moved.value) if habit is changed else habit for habit in profile.habits]
        profile = replace(profile, habits=tuple(habits))
    return _without_oldest_ended(profile, keep=moved.id)


def _without_oldest_ended(profile: Profile, keep: str) -> Profile:
    ended = [preference for preference in profile.preferences if preference.has_ended]
    if len(ended) <= MAX_ENDED:
        return profile
    candidates = [preference for preference in ended if preference.id != keep]
    oldest = min(candidates, key=lambda preference: preference.changed_at)
    kept = [preference for preference in profile.preferences if preference is not oldest]
    return replace(profile, preferences=tuple(kept))


def _restarted(habit: Habit, reversed_value: str | None) -> Habit:
    """A habit with only the evidence since the last sign of the value that was reversed."""
    since: list[Observation] = []
    for observation in habit.observations:
        if observation.value == reversed_value:
            since.clear()
        else:
            since.append(observation)
    odds = belief.prior(habit.aspect)
    for observation in since:
        odds = belief.after_observation(odds, observation.value, forced=observation.forced)
    return replace(habit, belief=odds, observations=tuple(since))


def _without_evidence(profile: Profile, aspect: str, scope: Scope) -> Profile:
    """Drop the evidence on something that the user has decided, so that it can bring nothing back."""

    def is_decided(habit: Habit) -> bool:
        if habit.aspect != aspect or profile.inferred_from(habit):
            return False
        return scope.covers(habit.scope) or any(scope.covers(seen.scope) for seen in habit.observations)

    return replace(profile, habits=tuple(habit for habit in profile.habits if not is_decided(habit)))


def _with_transition(preference: Preference, transition: Transition) -> Preference:
    history = (*preference.history, transition)[-MAX_HISTORY:]
    return replace(preference, state=transition.state, history=history)


def _with_preference(profile: Profile, changed: Preference) -> Profile:
    preferences = [changed if other.id == changed.id else other for other in profile.preferences]
    return replace(profile, preferences=tuple(preferences))
