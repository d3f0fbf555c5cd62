"""All that a chooser has learned: each user's habits, and what they add up to in each domain."""

from collections import Counter, defaultdict
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from terret.api.skills import Estimator
from terret.skills.baselines import Frequency, LinUcb
from terret.skills.bayes import Bayes
from terret.skills.catalogue import Domain
from terret.skills.habit import Habit

ESTIMATORS: dict[Estimator, type[Habit]] = {"bayes": Bayes, "frequency": Frequency, "linucb": LinUcb}

StoredMemory = tuple[dict[str, dict[str, bytes]], dict[str, bytes]]
"""Habits by user and domain, and crowds by domain."""


class _StoredCrowd(msgspec.Struct, array_like=True):
    """A crowd as it is stored: a MessagePack array, to which fields can only be appended."""

    votes: list[tuple[int, int]]
    first_named: tuple[int, int]
    route_weights: list[int] | None
    route_users: int
    match_evidence: int = 0


class Crowd:
    """The sum of all users' habits in one domain. It is in whole numbers, so that erasure is exact."""

    def __init__(self) -> None:
        self.votes: Counter[int] = Counter()
        self.named_exception = 0
        """How many users first named a skill that is not their favourite."""
        self.named_favourite = 0
        """How many users first named the skill that is."""
        self.route_weights: NDArray[np.int64] | None = None
        self.route_users = 0
        """How many users have route weights."""
        self.match_evidence = 0

    def is_empty(self) -> bool:
        """Whether no user has added anything."""
        return not (self.votes or self.route_users or self.match_evidence)

    def set_vote(self, habit: Habit, vote: int | None) -> None:
        """Change a user's vote, in their habit and in the sum."""
        self._count_vote(habit, -1)
        habit.vote = vote
        self._count_vote(habit, 1)

    def set_route_weights(self, habit: Habit, weights: NDArray[np.int8] | None) -> None:
        """Change a user's route weights, in their habit and in the sum."""
        self._count_route_weights(habit, -1)
        habit.route_weights = weights
        self._count_route_weights(habit, 1)

    def set_match_evidence(self, habit: Habit, evidence: int) -> None:
        """Change a user's evidence for the descriptions, in their habit and in the sum."""
        self.match_evidence += evidence - habit.matches.evidence
        habit.matches.evidence = evidence

    def remove(self, habit: Habit) -> None:
        """Take all of a user's part out of the sums."""
        self.set_vote(habit, None)
        self.set_route_weights(habit, None)
        self.set_match_evidence(habit, 0)

    def names_favourites(self, skill_count: int) -> bool:
        """Whether a named skill has proved the favourite at least as often as chance would have it."""
        return self.named_favourite * (skill_count - 1) >= self.named_exception

    def dump(self) -> bytes:
        """The crowd as it is stored."""
        stored = _StoredCrowd(
            votes=sorted(self.votes.items()),
            first_named=(self.named_exception, self.named_favourite),
            route_weights=None if self.route_weights is None else self.route_weights.tolist(),
            route_users=self.route_users,
            match_evidence=self.match_evidence,
        )
        return msgspec.msgpack.encode(stored)

    @classmethod
    def load(cls, data: bytes) -> Self:
        """Read a stored crowd."""
        stored = msgspec.msgpack.decode(data, type=_StoredCrowd)
        crowd = cls()
        crowd.votes = Counter(dict(stored.votes))
        crowd.named_exception, crowd.named_favourite = stored.first_named
        if stored.route_weights is not None:
            crowd.route_weights = np.array(stored.route_weights, np.int64)
        crowd.route_users = stored.route_users
        crowd.match_evidence = stored.match_evidence
        return crowd

    def _count_vote(self, habit: Habit, sign: int) -> None:
        if habit.vote is None:
            return
        self.votes += Counter({habit.vote: sign})  # which drops a count of 0
        if habit.first_named == habit.vote:
            self.named_favourite += sign
        elif habit.first_named is not None:
            self.named_exception += sign

    def _count_route_weights(self, habit: Habit, sign: int) -> None:
        if habit.route_weights is None:
            return
        self.route_users += sign
        total = sign * habit.route_weights.astype(np.int64)
        if self.route_weights is not None:
            total += self.route_weights
        self.route_weights = total if self.route_users else None


class Memory:
    """Users' habits and their sums. A service fills one with just the rows that a request needs."""

    def __init__(self, estimator: Estimator, shared: bool) -> None:
        self.habit_class = ESTIMATORS[estimator]
        self.shared = shared
        self.habits: dict[str, dict[str, Habit]] = {}
        """By user and domain."""
        self.crowds: defaultdict[str, Crowd] = defaultdict(Crowd)
        """By domain."""

    def habit(self, user: str, domain: Domain) -> Habit:
        """The user's habit, or the one that they would start with, which is not stored."""
        habits = self.habits.get(user)
        habit = habits.get(domain.name) if habits else None
        if habit is None:
            crowd = self.shared_crowd(domain)
            votes = [crowd.votes[key] for key in domain.keys] if crowd else []
            return self.habit_class(domain.keys, votes)
        if habit.keys is not domain.keys:
            habit.align(domain.keys)
        return habit

    def stored_habit(self, user: str, domain: Domain) -> Habit:
        """The user's habit, stored so that changes to it last."""
        habit = self.habit(user, domain)
        self.habits.setdefault(user, {})[domain.name] = habit
        return habit

    def shared_crowd(self, domain: Domain) -> Crowd | None:
        """The domain's crowd, if it has one and users may be guided by it."""
        return self.crowds.get(domain.name) if self.shared else None

    def forget(self, user: str, domain: str | None = None) -> None:
        """Remove a user's habit in one domain, or in all."""
        habits = self.habits.get(user, {})
        for name in list(habits):
            if domain is None or domain == name:
                self.crowds[name].remove(habits.pop(name))
        if not habits:
            self.habits.pop(user, None)

    def dump(self) -> StoredMemory:
        """The memory as it is stored."""
        habits = {
            user: {name: habit.dump() for name, habit in by_domain.items()}
            for user, by_domain in self.habits.items()
        }
        crowds = {name: crowd.dump() for name, crowd in self.crowds.items() if not crowd.is_empty()}
        return habits, crowds

    def load(self, stored: StoredMemory) -> None:
        """Add what `dump` gave."""
        habits, crowds = stored
        for user, by_domain in habits.items():
            self.habits[user] = {name: self.habit_class.load(habit) for name, habit in by_domain.items()}
        for name, crowd in crowds.items():
            self.crowds[name] = Crowd.load(crowd)
