"""A player takes a user and a request, and gives a skill and a function that takes its reward.

Peers are told which skill a request names, so they never miss one. Terret has to read it from the query.
"""

import random
import re
from functools import cache, partial

from terret.skills import Chooser
from terret.skills.baselines import Frequency, LinUcb

VW_BEST = "--gamma_scale 1000 -l 1 --ignore_linear A --noconstant"
"""The best of the γ, learning rates and terms that were tried. Its defaults miss twice as often."""


def terret(skills, *, given=True, alone=False, **options):
    """With `alone`, nothing that is learned of one user helps another."""
    chooser = Chooser(skills, seed=1, shared=not alone, **options)

    def player(user, request):
        choice = chooser.choose(user, request.query, request.domain if given else None)
        return choice.skill, partial(chooser.learn, choice)

    player.chooser = chooser
    return player


def oracle(skills):
    return lambda user, request: (request.habit, lambda reward: None)


def paper(kind, skills):
    ties, habits = random.Random(1), {}
    clues = cache(kind.digest)

    def player(user, request):
        names, clue = list(skills[request.domain]), clues(request.query)
        if (habit := habits.get((user, request.domain))) is None:
            habit = habits[user, request.domain] = kind(tuple(range(len(names))), ())
        scores = habit.scores(clue, habit.chances(clue), 1.0, ties)
        index = names.index(request.wanted) if request.named else scores.index(max(scores))
        return names[index], lambda reward: habit.learn(index, reward, clue, 1.0)

    return player


linucb, frequency = partial(paper, LinUcb), partial(paper, Frequency)


def vowpal_wabbit(skills, words=False):
    """SquareCB, with a weight for each user and skill and, with `words`, for each word of theirs too.

    It skips the rounds that name a skill, which would mislead it.
    """
    from vowpalwabbit import Workspace

    crossed = "-q UA" + (" --cubic UQA" if words else "")
    model = Workspace(f"--cb_explore_adf --squarecb {VW_BEST} {crossed} -b 24 --quiet")
    draws = random.Random(1)
    actions = {
        domain: [f"|A d{number}s{place}" for place in range(len(names))]
        for number, (domain, names) in enumerate(skills.items())
    }
    names = {domain: list(each) for domain, each in skills.items()}

    def player(user, request):
        if request.named:
            return request.wanted, lambda reward: None
        query = " |Q:0.2 " + re.sub(r"\W+", " ", request.query.lower()) if words else ""
        lines = [f"shared |U {user}{query}", *actions[request.domain]]
        chances = model.predict(lines)
        index = draws.choices(range(len(chances)), chances)[0]

        def learn(reward):
            lines[index + 1] = f"0:{-reward}:{chances[index]} {lines[index + 1]}"
            model.learn(lines)

        return names[request.domain][index], learn

    return player
