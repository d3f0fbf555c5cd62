"""Picking a skill once the domain is known."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from terret.api.skills import Reason
from terret.skills.choice import Tally
from terret.skills.habit import Habit, Query
from terret.skills.matching import Match, described_chances, mix, weight_of_descriptions
from terret.skills.memory import Crowd
from terret.skills.reading import Reading


class Ranking(NamedTuple):
    """How a domain's skills stand for one user and request."""

    tally: Tally
    scores: list[float]
    """The chances, raised by what a try would teach."""
    pin: int | None
    best_described: int | None
    """The skill whose description fits best, where descriptions weigh more than the habit."""
    query: Query


class Selection(NamedTuple):
    """The skill that was picked, and why."""

    skill_index: int
    reason: Reason
    forced: bool
    pinned: bool = False


def rank(
    skills: Sequence[str],
    query: str,
    habit: Habit,
    crowd: Crowd | None,
    match: Match | None,
    exploration: float,
    random: Random,
) -> Ranking:
    """Rank the skills by the user's habit, mixed with how well their descriptions match."""
    digest = habit.digest(query) if habit.reads_queries() else query
    chances = habit.chances(digest)
    scores = habit.scores(digest, chances, exploration, random)
    best_described = None
    if match and match.shares:
        described = described_chances(match, habit, query)
        weight = weight_of_descriptions(habit, crowd)
        chances = mix(chances, described, weight)
        scores = mix(scores, described, weight)
        if weight > 0.5:
            best_described = match.shares.index(max(match.shares))
    tally = Tally(skills, chances, habit.tries.copy(), habit.rewards.copy())
    return Ranking(tally, scores, habit.pinned(), best_described, digest)


def select(ranking: Ranking, reading: Reading) -> Selection | None:
    """The named skill, or else the pinned one, or else the best that was not refused, if any is left."""
    scores = ranking.scores
    refused = reading.refused
    if reading.named is not None:
        return Selection(reading.named, "named", forced=True)
    if ranking.pin is not None and ranking.pin not in refused:
        return Selection(ranking.pin, "habit", forced=True, pinned=True)
    if len(refused) == len(scores):
        return None
    index = scores.index(max(scores))
    forced = index in refused or ranking.pin is not None
    if forced:
        allowed = set(range(len(scores))) - refused
        index = max(allowed, key=lambda other: scores[other])
    tally = ranking.tally
    is_habit = tally.rewards[index] > 0 and tally.chances[index] == max(tally.chances)
    return Selection(index, "habit" if is_habit else "exploring", forced)
