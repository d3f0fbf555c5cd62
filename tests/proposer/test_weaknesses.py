import pytest

from terret_proposer.diagnosis import weaknesses
from terret_proposer.domain.values import Outcomes
from terret_trials.suites.cases import Case
from tests.proposer.briefs import run

CASES = {str(n): Case(id=str(n), input=n, expected=f"answer {n}") for n in range(4)}


@pytest.mark.parametrize(
    ("fields", "title", "outside"),
    [
        ({"trace": [{"tool": "search", "error": "503"}]}, "The tool search failed", True),
        (
            {"trace": {"steps": [{"name": "search", "result": {"isError": True}}]}},
            "The tool search failed",
            True,
        ),
        ({"trace": [{"role": "tool", "name": "db", "content": "Error: locked"}]}, "The tool db failed", True),
        ({"trace": "step 2: tool search failed: reset"}, "The tool search failed", True),
        (
            {"trace": [{"tool": "db", "error": "Missing required argument"}]},
            "The agent called db wrongly",
            False,
        ),
        ({"trace": {"stop_reason": "max_turns"}}, "The agent ran out of turns", False),
        ({"output": "Agent stopped due to iteration limit."}, "The agent ran out of turns", False),
        (
            {"failure": "crash", "error": "MaxTurnsExceeded: Max turns (10) exceeded"},
            "The agent ran out of turns",
            False,
        ),
        (
            {"failure": "crash", "error": "Traceback\n  ...\nKeyError: 'a'"},
            "The runner crashed: KeyError",
            True,
        ),
        ({"failure": "timeout"}, "The run timed out", False),
        ({"provider_failure": True}, "The model's provider failed", True),
        ({"trace": [{"tool": "search", "error": None}, {"max_turns": 10}]}, "Wrong answers", False),
    ],
)
def test_a_failure_is_put_down_to_its_cause(fields, title, outside):
    [weakness] = weaknesses.find([run("0", **fields), run("1", 1, **fields)], CASES, {})
    assert (weakness.title, weakness.outside) == (title, outside)


def test_groups_have_counts_and_cost_and_the_largest_comes_first():
    runs = [run("0", 1), run("0", cost_usd=1), run("1", cost_usd=2), run("1", cost_usd=3), run("2", 0.5)]
    found = weaknesses.find(runs, CASES, {})
    assert [(one.cause, one.runs, one.cases, one.cost_usd) for one in found] == [
        ("wrong answer", 3, 2, 5),
        ("flaky", 1, 1, 1),
    ]


def test_a_kind_of_task_is_weak_beside_the_others_and_on_enough_outcomes():
    figures = {"refund": (50, 0.6), "status": (50, 0.9), "address": (50, 0.85), "rare": (3, 0)}
    tasks = {name: Outcomes(count=count, score=score, cost_usd=0) for name, (count, score) in figures.items()}
    assert [one.title for one in weaknesses.find([], CASES, tasks)] == [
        "In production, refund scores 60% over 50 outcomes"
    ]
