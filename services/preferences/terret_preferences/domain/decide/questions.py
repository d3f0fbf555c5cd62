"""Asking the user where the evidence cannot settle an aspect, and acting on the answer."""

from collections import Counter
from datetime import datetime, timedelta

from terret.errors import Invalid
from terret.events import Event
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.belief import chance
from terret_preferences.domain.commands import AnswerQuestion, AskQuestion, StatePreference
from terret_preferences.domain.decide import statements
from terret_preferences.domain.decide.inference import has_rival
from terret_preferences.domain.events import QuestionAsked
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import MAX_QUESTIONS, Habit, Profile

SPLIT_EVIDENCE = 2
"""The evidence is split once two values have this many observations each."""


def ask(profile: Profile, command: AskQuestion) -> list[Event]:
    """Ask a question, if one is due."""
    aspect = aspect_to_ask(profile, command.scope, command.at, command.miner)
    if aspect is None:
        return []
    return [QuestionAsked(**command.stamp, question=command.new_id, aspect=aspect, scope=command.scope)]


def answer(profile: Profile, command: AnswerQuestion) -> list[Event]:
    """State the chosen value, or for "no preference" end what holds in the question's scope."""
    question = profile.question(command.question)
    if question is None:
        raise Invalid("data.question: this user was asked no such question.")
    values = list(ASPECTS[question.aspect].values)
    if command.chosen > len(values):
        raise Invalid(f"data.chosen: must be an index of the question's {len(values) + 1} options.")
    if command.chosen == len(values):
        unwanted = [
            preference
            for preference in profile.in_force
            if preference.aspect == question.aspect and preference.scope == question.scope
        ]
        return statements.end(command, unwanted, "withdrawn", "answered")
    statement = StatePreference(
        **command.stamp,
        new_id=command.new_id,
        feedback=command.feedback,
        aspect=question.aspect,
        value=values[command.chosen],
        scope=question.scope,
        why="answered",
    )
    return statements.state(profile, statement)


def aspect_to_ask(profile: Profile, scope: Scope, at: datetime, miner: MinerSettings) -> str | None:
    """An aspect that the user keeps reacting to here, and that the evidence cannot settle."""
    asked = profile.questions
    if len(asked) >= MAX_QUESTIONS:
        return None
    if asked and at - asked[-1].at < timedelta(days=miner.question_gap_days):
        return None
    asked_here = {question.aspect for question in asked if question.scope.task == scope.task}
    for habit in profile.habits:
        if habit.scope != scope or habit.aspect in asked_here:
            continue
        if len(habit.observations) >= miner.min_evidence and _is_unsettled(profile, habit, miner):
            return habit.aspect
    return None


def _is_unsettled(profile: Profile, habit: Habit, miner: MinerSettings) -> bool:
    served = profile.governing(habit.scope).get(habit.aspect)
    if served is None:
        counts = Counter(seen.value for seen in habit.observations if seen.scope == habit.scope)
        contenders = [value for value, count in counts.items() if count >= SPLIT_EVIDENCE]
        return len(contenders) >= 2
    if served.stated:  # no inference overrides a statement, so only the user can say that it is outdated
        latest = habit.observations[-1].value
        return latest != served.value and chance(habit.belief, latest) >= miner.min_confidence
    return has_rival(habit, served.value) and habit.scope.covers(served.scope)
