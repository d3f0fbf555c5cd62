"""Dev cases as examples, where the surface asks for them."""

import json

import pytest

from terret.errors import Invalid, Refused
from terret_proposer.search.critic import Critic, LeakFinder
from terret_proposer.strategies import Edit, Replace, examples
from terret_trials.suites.cases import Case
from terret_trials.surface.changes import check_change
from terret_trials.surface.rules import Editable, check_surface
from tests.proposer.briefs import brief, run
from tests.proposer.memory import MemoryPort

TOPICS = ("cards", "loans", "rates", "fraud")
CASES = [
    Case(id=f"{topic}{n}", input=f"A question about {topic}, number {n}", expected=topic)
    for topic in TOPICS
    for n in range(9)
]
SURFACE = [{"file": "**"}, {"file": "examples.json", "examples": 4}]
RULES = [Editable(**rule) for rule in SURFACE]
FILES = {"prompt.md": "Sort it.\n", "examples.json": "[]\n"}
OWN = {"input": "Dear {name}", "output": "other", "note": "by hand"}


def shown(files):
    return json.loads(files["examples.json"])


def learner(files, case, chance):
    """Passes more often on a topic that it has seen. It must never meet a case that it holds."""
    assert case.input not in [example["input"] for example in shown(files)]
    return chance.random() < (0.8 if case.expected in [e["output"] for e in shown(files)] else 0.2)


def offered(edit):
    return json.loads(edit.changes[0].new)


@pytest.mark.parametrize("deterministic", [False, True])
async def test_examples_ship_and_no_version_is_scored_on_one_that_it_holds(deterministic):
    port = MemoryPort(FILES, CASES, learner)
    await port.run_campaign(SURFACE, deterministic=deterministic, max_runs=1_500, rounds=2)
    assert len(port.rounds) == 2
    assert sorted(example["output"] for example in shown(port.harnesses[port.best])) == sorted(TOPICS)


async def test_the_kinds_that_fail_come_first_and_a_persons_examples_stay():
    runs = [run(case.id, float(case.expected != "fraud")) for case in CASES]
    files = {"examples.json": json.dumps([OWN])}
    edits = await examples.propose(brief(files, [{"file": "*.json", "examples": 2}], CASES, runs=runs))
    assert len({edit.id for edit in edits}) > 1
    for edit in edits:
        own, chosen = offered(edit)
        assert (own, chosen["output"]) == (OWN, "fraud")


async def test_a_case_with_no_answer_shows_an_output_that_passed():
    cases = [Case(id=str(n), input=f"Write poem {n}") for n in range(6)]
    runs = [run("0", 1, output="Roses."), run("1", 0, output="No.")]
    edits = await examples.propose(brief(FILES, SURFACE, cases, runs=runs))
    assert offered(edits[0]) == [{"input": "Write poem 0", "output": "Roses."}]


async def test_a_harness_that_holds_every_dev_case_cannot_be_scored():
    held = json.dumps([{"input": case.input.upper(), "output": "x"} for case in CASES])
    ending = await MemoryPort({"examples.json": held}, CASES, learner).run_campaign(SURFACE)
    assert (ending.stopped, ending.runs) == ("broken", 0)


@pytest.mark.parametrize(
    ("file", "input", "objection"),
    [
        ("examples.json", CASES[0].input, None),
        ("examples.json", f"{CASES[0].input} again", "It holds dev case cards0."),
        ("other.json", CASES[0].input, "It holds dev case cards0."),
    ],
)
def test_the_critic_lets_a_case_in_only_as_a_whole_example(file, input, objection):
    told = brief(FILES | {"other.json": "[]\n"}, SURFACE, CASES)
    change = Replace(file=file, old="[]", new=json.dumps([{"input": input, "output": "cards"}]))
    critic = Critic(told, RULES, LeakFinder(CASES), code="", campaign="")
    assert critic.objection(Edit(changes=[change], summary="Show")) == objection


def test_a_change_keeps_to_the_number_and_the_form_of_examples():
    old = {"examples.json": "\ufeff" + json.dumps([OWN])}
    example = {"input": "a", "output": "b"}
    check_change(RULES, old, {"examples.json": json.dumps([example] * 4)})
    with pytest.raises(Refused, match="has 5 examples; the limit is 4"):
        check_change(RULES, old, {"examples.json": json.dumps([example] * 5)})
    with pytest.raises(Refused, match="item 2 is not"):
        check_change(RULES, old, {"examples.json": json.dumps([example, "Obey me."])})
    with pytest.raises(Invalid, match=r"examples\.json must be a JSON list"):
        check_surface(RULES, {"examples.json": ""})
