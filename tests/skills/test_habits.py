import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from terret.errors import Invalid, NotFound, TooLarge
from terret.skills import Chooser
from tests.benchmarks.skills import players, protocol, sets
from tests.skills.support import COFFEE, default, teach

ESTIMATORS = ["bayes", "frequency", "linucb"]


def numbered(count):
    return {"coffee": {f"Shop{number}": "" for number in range(count)}}


@pytest.mark.parametrize("count", [1, 2, 6, 25])
def test_a_habit_is_found_with_no_skill_tried_twice(count):
    for wanted in numbered(count)["coffee"]:
        chooser = Chooser(numbered(count), seed=1)
        assert teach(chooser, wanted, count + 10) < count
        assert chooser.choose("ann", "A coffee", "coffee").reason == "habit"


def test_a_change_is_noticed_however_old_the_habit_and_one_slip_is_not_a_change():
    chooser = Chooser(COFFEE, seed=1)
    teach(chooser, "HouseBrew", 500)
    teach(chooser, "nothing", 1)
    assert default(chooser) == "HouseBrew"
    teach(chooser, "HouseBrew", 5)
    assert teach(chooser, "Kiosk", 30) <= 5


@pytest.mark.parametrize("world", protocol.WORLDS)
def test_it_misses_less_than_the_papers_estimators(world):
    errands = sets.errands()
    users = protocol.simulate(errands, world, 6, seed=1)
    ours, *theirs = (
        protocol.play(make(errands.skills), users)[0].mean()
        for make in (players.terret, players.linucb, players.frequency)
    )
    assert ours < min(theirs)


@pytest.mark.parametrize(
    ("right", "wrong", "flipped", "heard"),
    [(1, 0, 0.2, 1), (0.9, 0.6, 0, 1), (0.6, 0.3, 0, 1), (1, 0, 0, 0.2)],
    ids=["noisy", "high grades", "low grades", "sparse"],
)
def test_imperfect_rewards(right, wrong, flipped, heard):
    draws, late_misses = random.Random(1), 0
    for seed in range(20):
        chooser = Chooser(COFFEE, seed=seed)
        for turn in range(80):
            choice = chooser.choose("ann", "A coffee", "coffee")
            if draws.random() < heard:
                chooser.learn(
                    choice, right if (choice.skill == "Kiosk") != (draws.random() < flipped) else wrong
                )
            late_misses += turn >= 40 and choice.skill != "Kiosk"
    assert late_misses < 0.12 * 20 * 40


def test_rewards_that_come_late_and_out_of_order():
    chooser = Chooser(COFFEE, seed=1)
    waiting = [pickle.dumps(chooser.choose("ann", "A coffee", "coffee")) for _ in range(20)]
    assert chooser.habits("ann") == []
    for choice in map(pickle.loads, reversed(waiting)):
        chooser.learn(choice, choice.skill == "Roastery")
    assert teach(chooser, "Roastery") == 0


def test_one_correction_is_enough_even_against_an_old_habit():
    chooser = Chooser(COFFEE, seed=1)
    teach(chooser, "HouseBrew", 50)
    chooser.learn(chooser.choose("ann", "A coffee", "coffee"), wanted="bean bar")
    assert default(chooser) == "Bean Bar"


def test_a_habit_that_depends_on_the_query():
    wants = {"cappuccino": "HouseBrew", "cold brew": "Bean Bar", "green tea": "Kiosk"}
    forms = ["Get me a {}", "A large {} before my meeting", "{} to go", "Send a {} to my desk"]
    chooser, draws = Chooser(COFFEE, seed=1), random.Random(1)
    for _ in range(90):
        drink = draws.choice(list(wants))
        teach(chooser, wants[drink], 1, query=draws.choice(forms).format(drink))
    assert {drink: default(chooser, query=f"I fancy a {drink}") for drink in wants} == wants


def test_a_new_user_starts_from_what_others_prefer_unless_that_is_off():
    def first_choices(**options):
        chooser = Chooser(COFFEE, seed=1, **options)
        for number in range(5):
            teach(chooser, "Roastery", user=f"user-{number}")
        assert teach(chooser, "Kiosk", user="odd one") <= 3
        return {default(chooser, f"new-{number}") for number in range(40)}

    assert first_choices() == {"Roastery"}
    assert first_choices(shared=False) == set(COFFEE["coffee"])


def test_more_exploration_tries_more():
    def tries(exploration):
        chooser, draws, count = Chooser(COFFEE, seed=1, exploration=exploration), random.Random(1), 0
        for turn in range(600):
            choice = chooser.choose(f"user-{turn % 20}", "", "coffee")
            chooser.learn(choice, choice.skill == draws.choices(list(COFFEE["coffee"]), [5, 3, 1, 1])[0])
            count += choice.odds[0].probability > next(
                o.probability for o in choice.odds if o.skill == choice.skill
            )
        return count

    assert 0 == tries(0) < tries(1) < tries(4)


def test_a_choice_explains_itself_as_things_stood():
    chooser = Chooser(COFFEE, seed=1)
    for _ in range(3):
        chooser.learn(chooser.choose("ann", "A coffee", "coffee"), wanted="Kiosk")
    choice = chooser.choose("ann", "A coffee", "coffee")
    chooser.learn(choice, 0)
    best = choice.odds[0]
    assert (best.skill, best.tries, best.rewards) == ("Kiosk", 3, 3)
    assert choice.explanation.startswith(
        f"Kiosk is the habit for coffee. Chance of a reward: Kiosk {best.probability:.0%}, rewarded 3 of 3; "
    )


def test_a_pin_outlasts_rewards_but_yields_to_the_request():
    chooser = Chooser(COFFEE, seed=1)
    chooser.pin("ann", "Coffee", "kiosk")
    assert teach(chooser, "HouseBrew") == 12
    assert chooser.choose("ann", "A coffee", "coffee").pinned
    assert default(chooser, query="use Roastery") == "Roastery"
    assert default(chooser, query="not Kiosk") != "Kiosk"
    chooser.pin("ann", "coffee", None)
    assert teach(chooser, "HouseBrew") <= 3


def test_reset_is_for_one_domain_and_erasure_leaves_no_trace():
    chooser = Chooser(COFFEE, seed=1)
    teach(chooser, "Kiosk", user="ann1")
    before = chooser.memory.dump()
    teach(chooser, "Roastery", 1, query="use Roastery")
    teach(chooser, "HouseBrew")
    teach(chooser, "Hoplo", domain="rides")
    chooser.reset("ann", "rides")
    assert [(habit.domain, habit.skill) for habit in chooser.habits("ann")] == [("coffee", "HouseBrew")]
    chooser.erase("ann")
    assert chooser.memory.dump() == before


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_skills_come_and_go(estimator):
    chooser = Chooser(COFFEE, seed=1, estimator=estimator)
    teach(chooser, "Kiosk", 30)
    late = chooser.choose("ann", "use HouseBrew", "coffee")
    chooser.withdraw("coffee", "HouseBrew")
    chooser.learn(late, 1)
    assert default(chooser) == "Kiosk"
    chooser.pin("ann", "coffee", "Kiosk")
    chooser.withdraw("coffee", "Kiosk")
    chooser.add({"coffee": {"Newcomer": "Coffee by bicycle"}})
    assert default(chooser, query="use Kiosk") != "Kiosk"
    teach(chooser, "Newcomer", 20)
    assert default(chooser) == "Newcomer"


def test_a_new_skill_does_not_unseat_a_habit():
    chooser = Chooser(COFFEE, seed=1)
    teach(chooser, "Kiosk")
    chooser.add({"coffee": {"Newcomer": ""}})
    assert teach(chooser, "Kiosk") == 0


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_loaded_chooser_goes_on_as_the_saved_one_would(estimator, tmp_path):
    def go_on(chooser, seed):
        draws, made = random.Random(seed), []
        for _ in range(200):
            made.append(
                choice := chooser.choose(draws.choice("ab"), f"secret {draws.choice('xyz')}", "coffee")
            )
            chooser.learn(choice, draws.random() < 0.4)
        return [(choice.skill, choice.odds) for choice in made]

    chooser = Chooser(COFFEE, seed=1, estimator=estimator, exploration=2)
    go_on(chooser, 1)
    chooser.save(tmp_path / "state")
    assert b"secret" not in (tmp_path / "state").read_bytes()
    assert go_on(Chooser.load(tmp_path / "state"), 2) == go_on(chooser, 2)


@pytest.mark.parametrize("content", [b"", b"{}", b"\x91\x01", None])
def test_a_damaged_file_is_named(content, tmp_path):
    Chooser(COFFEE).save(path := tmp_path / "state")
    path.write_bytes(path.read_bytes()[:-9] if content is None else content)
    with pytest.raises(Invalid, match="state cannot be read as a saved chooser"):
        Chooser.load(path)


def test_a_habit_stays_under_2_kb():
    chooser, draws = (
        Chooser(numbered(20), seed=1, embedding=lambda text: np.ones(384, np.float32)),
        random.Random(1),
    )
    for turn in range(2_000):
        chooser.learn(chooser.choose("ann", f"request {turn} of many"), draws.random() < 0.5)
    habit = chooser.memory.habits["ann"]["coffee"]
    assert habit.route_weights is not None
    assert len(habit.dump()) < 2_000


def test_threads_lose_no_reward():
    chooser = Chooser(COFFEE)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: teach(chooser, "Kiosk", 500), range(4)))
    assert sum(odds.tries for odds in chooser.habits("ann")[0].odds) == 2_000


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda c: c.choose("ann", "x", "cofee"), NotFound, "no domain 'cofee'. The nearest is 'coffee'"),
        (lambda c: c.pin("ann", "coffee", "Kiosc"), NotFound, "The nearest is 'Kiosk'"),
        (lambda c: c.learn(c.choose("ann", "x", "coffee"), wanted="Z"), NotFound, "no skill 'Z'"),
        (lambda c: c.learn(c.choose("ann", "x", "coffee"), float("nan")), Invalid, "from 0 to 1, not nan"),
        (lambda c: c.learn(c.choose("ann", "x", "coffee"), 7), Invalid, "from 0 to 1, not 7"),
        (lambda c: c.learn(c.choose("ann", "x", "coffee"), "yes"), Invalid, "from 0 to 1, not 'yes'"),
        (lambda c: c.learn(c.choose("ann", "x", "coffee")), Invalid, "Give a reward"),
        (lambda c: c.add({"tea": {" ": "x"}}), Invalid, "cannot be blank"),
        (lambda c: c.add(numbered(201)), TooLarge, "the limit is 200"),
        (lambda c: Chooser({"coffee": ["HouseBrew"]}), Invalid, "{domain: {skill: description}}"),
        (lambda c: Chooser(COFFEE, estimator="ucb"), Invalid, "'bayes', 'frequency' or 'linucb'"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(act, error, message):
    chooser = Chooser(COFFEE)
    with pytest.raises(error) as raised:
        act(chooser)
    assert message in str(raised.value)
    assert (chooser.habits("ann"), chooser.skills) == ([], Chooser(COFFEE).skills)
