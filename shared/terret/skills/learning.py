"""What a reward or a correction changes."""

import zlib

from terret.skills.catalogue import Catalogue, Domain
from terret.skills.choice import Choice, Receipt
from terret.skills.habit import FailureStreak, Habit
from terret.skills.matching import learn_match
from terret.skills.memory import Memory
from terret.skills.routing import train_route

MIN_ROUTE_ERROR = 0.05


def learn_reward(memory: Memory, catalogue: Catalogue, choice: Choice, reward: float) -> None:
    """Learn from the reward for a choice. One for a skill that has been withdrawn since teaches nothing."""
    receipt = choice.receipt
    domain = catalogue.domains.get(choice.domain or receipt.nearest or "")
    if domain is None:
        return
    if choice.skill is None:  # to abstain was wrong, if it earned nothing
        _train_route(memory, choice.user, domain, receipt, (1 - reward) / 2)
    elif choice.skill in domain.indexes:
        _reward_skill(memory, choice.user, domain, domain.indexes[choice.skill], reward, receipt)


def learn_correction(
    memory: Memory, catalogue: Catalogue, choice: Choice, reward: float | None, wanted: str
) -> None:
    """Learn that the user wanted a certain skill, which may be of another domain than the chosen one."""
    user = choice.user
    receipt = choice.receipt
    domain, index = catalogue.locate(wanted, choice.domain)
    same_domain = choice.domain == domain.name
    if same_domain and choice.skill == domain.names[index]:
        _reward_skill(memory, user, domain, index, 1.0 if reward is None else reward, receipt)
        return
    if same_domain and choice.skill in domain.indexes:
        sure_of_domain = Receipt(receipt.query, receipt.forced, best_matches=receipt.best_matches)
        _reward_skill(memory, user, domain, domain.indexes[choice.skill], reward or 0.0, sure_of_domain)
    if not same_domain and choice.domain in catalogue.domains:
        _train_route(memory, user, catalogue.domains[choice.domain], receipt, -receipt.confidence)
    best_matches = receipt.best_matches if same_domain else None
    _reward_skill(memory, user, domain, index, 1.0, Receipt(receipt.query, best_matches=best_matches))
    _train_route(memory, user, domain, receipt, 1 - receipt.confidence if same_domain else 1)


def _reward_skill(
    memory: Memory, user: str, domain: Domain, index: int, reward: float, receipt: Receipt
) -> None:
    habit = memory.stored_habit(user, domain)
    crowd = memory.crowds[domain.name]
    key = habit.keys[index]
    if receipt.embedding:
        error = _chance_of_right_domain(habit, index, reward, receipt) - receipt.confidence
        _train_route(memory, user, domain, receipt, error)
    if receipt.forced:
        if reward > 0.5 and habit.vote is None and habit.first_named is None:
            habit.first_named = key
        users_name_favourites = not memory.shared or crowd.names_favourites(len(habit.keys))
        habit.learn_forced(index, reward, receipt.query, users_name_favourites)
        return
    learn_match(habit, crowd, index, reward, receipt)
    habit.learn(index, reward, receipt.query, receipt.confidence)
    if reward > 0.5 and habit.vote != key:
        chances = habit.chances(b"")
        if chances[index] == max(chances):
            crowd.set_vote(habit, key)


def _chance_of_right_domain(habit: Habit, index: int, reward: float, receipt: Receipt) -> float:
    """The chance, given its reward, that the request was of this domain. It updates the failure streak.

    A reward proves it. No reward counts against it as far as one was expected, and that adds up while one
    request fails again and again, so that even a route that seemed certain gives way.
    """
    request = zlib.crc32(receipt.embedding)
    chance_of_failures = 1 - habit.chances(receipt.query)[index]
    if request == habit.failures.request:
        chance_of_failures *= habit.failures.chance
    habit.failures = FailureStreak() if reward else FailureStreak(request, chance_of_failures)
    right = receipt.confidence * chance_of_failures
    wrong = 1 - receipt.confidence + 1e-9
    return reward + (1 - reward) * right / (right + wrong)


def _train_route(memory: Memory, user: str, domain: Domain, receipt: Receipt, error: float) -> None:
    if receipt.embedding and abs(error) > MIN_ROUTE_ERROR:
        train_route(memory.stored_habit(user, domain), memory.crowds[domain.name], receipt.embedding, error)
