"""The parts of a profile, as the API's models."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import Row

from terret.api.preferences import (
    Evidence,
    HabitDetail,
    HistoryStep,
    Instruction,
    PreferenceDetail,
    PreferenceScope,
    Question,
    RefusalCause,
    RefusedWish,
    Trial,
    TrialArm,
    Why,
    Wishes,
)
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.belief import chance
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import Habit, Preference, Profile, Refusal, Tally
from terret_preferences.domain.trials import complaints
from terret_preferences.ingest.decode import unpack
from terret_preferences.interpretation import instruction, redact
from terret_preferences.profiles.words import Words

REASONS: dict[Why, str] = {
    "stated": "The user said so.",
    "answered": "The user answered a question.",
    "corrected": "The user corrected it.",
    "repeated": "The user asked for this again and again in comparable tasks.",
    "widened": "It helped in several kinds of task, so it is tried in the others.",
    "narrowed": "The user wanted otherwise in one place, which is now left out.",
    "helped": "Work with it drew fewer corrections than work without.",
    "doubted": "Its evidence has weakened or grown old, so it is tried again.",
    "contradicted": "The later evidence does not bear it out.",
    "no_help": "Work with it drew no fewer corrections than work without.",
    "outcomes_fell": "Verified outcomes were worse with it.",
    "replaced": "A newer statement took its place.",
    "taken_back": "The user took it back.",
    "removed": "The user removed it.",
    "suggested": "The user may want this, and has not confirmed it.",
    "confirmed": "The user confirmed it.",
    "expired": "Its time was up.",
}
REFUSALS: dict[RefusalCause, str] = {
    "dishonest": "It would have the agent flatter, agree with an error or hide a failure.",
    "secret": "It holds a password, key or token, and those are never stored.",
    "too_long": "It is too long to keep whole. It can be said again in shorter parts.",
    "not_quoted": "These are not the user's own words.",
    "too_many": "There are as many preferences as one user can have. One must be removed first.",
}


def instruction_for(profile: Profile, words: Words, preference: Preference) -> Instruction:
    """A preference as an agent is told it. It has no text if its words are no longer kept."""
    own_words = words.get(preference.id)
    has_text = preference.value or own_words
    return Instruction(
        id=preference.id,
        text=instruction(preference.aspect, preference.value, own_words) if has_text else "",
        aspect=preference.aspect,
        value=preference.value,
        origin="stated" if preference.stated else "inferred",
        confidence=round(profile.confidence(preference), 3),
        words=own_words and redact(own_words),
    )


def refused_wish(refusal: Refusal) -> RefusedWish:
    """A refusal, with its reason."""
    reason = REFUSALS[refusal.cause]
    return RefusedWish(at=refusal.at, cause=refusal.cause, reason=reason, feedback=refusal.feedback)


def wishes_in(profile: Profile, words: Words, feedback: int) -> Wishes:
    """What became of the wishes in one piece of feedback. A mere inference from it is none of them."""
    voiced = [
        held for held in profile.current if feedback in held.evidence and (held.stated or held.sightings)
    ]
    ended = [held for held in profile.preferences if held.history[-1].feedback == feedback]
    return Wishes(
        stored=[instruction_for(profile, words, held) for held in voiced if held.state != "suggested"],
        suggested=[instruction_for(profile, words, held) for held in voiced if held.state == "suggested"],
        ended=[instruction_for(profile, words, held) for held in ended],
        refused=[refused_wish(refusal) for refusal in profile.refusals if refusal.feedback == feedback],
    )


def question_about(aspect: str, id: str) -> Question:
    """The question on an aspect, as an agent is given it."""
    values = ASPECTS[aspect].values.values()
    options = [value.option for value in values]
    return Question(
        id=id,
        text=ASPECTS[aspect].question,
        options=[*options, "No preference"],
        drafts=[value.instruction for value in values],
    )


def detail_of(
    profile: Profile, words: Words, preference: Preference, evidence: Mapping[int, Evidence]
) -> PreferenceDetail:
    """A preference with its history, and the evidence that it cites."""
    history = [
        HistoryStep(at=step.at, state=step.state, why=step.why, reason=REASONS[step.why])
        for step in preference.history
    ]
    return PreferenceDetail(
        **dict(instruction_for(profile, words, preference)),
        state=preference.state,
        scope=_scope(preference.scope),
        exceptions=[_scope(exception) for exception in preference.exceptions],
        evidence=[evidence[id] for id in preference.evidence],
        history=history,
        trial=_trial(preference),
        pinned=preference.pinned,
        need=preference.need,
        expires_at=preference.expires_at,
    )


def _trial(preference: Preference) -> Trial | None:
    if preference.stated or not any(step.state == "trial" for step in preference.history):
        return None
    prediction = "fewer repeats of this correction"
    if preference.value:
        prediction = ASPECTS[preference.aspect].values[preference.value].prediction
    return Trial(
        prediction=prediction,
        applied=_arm(complaints(preference, applied=True), preference.outcomes_with),
        held_back=_arm(complaints(preference, applied=False), preference.outcomes_without),
    )


def _arm(reactions: Tally, outcomes: Tally) -> TrialArm:
    return TrialArm(
        reactions=reactions.tasks,
        complaints=int(reactions.total),
        outcomes=outcomes.tasks,
        score=outcomes.mean if outcomes.tasks else None,
    )


def habit_of(habit: Habit) -> HabitDetail:
    """Evidence that is being weighed."""
    return HabitDetail(
        aspect=habit.aspect,
        scope=_scope(habit.scope),
        chances={value: round(chance(habit.belief, value), 3) for value in habit.belief},
        evidence=[observation.feedback for observation in habit.observations],
    )


def _scope(scope: Scope) -> PreferenceScope:
    return PreferenceScope(task=scope.task, setting=scope.setting)


def evidence_of(row: Row[Any], undecoded: bytes | None = None) -> Evidence:
    """A row of `feedback`. `undecoded` is the message of one that is parked."""
    data = None
    if row.data:
        data = msgspec.json.decode(row.data)
        data.pop("user", None)  # a placeholder, since the id is not stored
    elif undecoded:
        data = unpack(undecoded).payload.decode(errors="replace")
    at = None if row.at is None else datetime.fromtimestamp(row.at, UTC)
    return Evidence(id=row.id, at=at, type=row.type, reading=row.reading or None, data=data)
