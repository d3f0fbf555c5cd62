"""Logs that the tools themselves wrote, on small made-up tasks, and the check for harm."""

from pathlib import Path
from random import Random

import pytest

from terret.errors import Invalid
from terret_gate import Policy
from terret_gate.compare import check_for_harm, read_results
from tests.gate.compare.test_compare import results, simulated
from tests.gate.compare.test_formats import scores

LOGS = Path(__file__).parent / "logs"


def slices(path, *keys):
    return [rows[0].slices for rows in read_results(path, slice_by=keys).values()]


def test_inspects_reducer_gives_each_samples_score():
    assert scores(LOGS / "inspect_max.eval") == {"1": [1], "2": [1], "3": [0]}
    assert scores(LOGS / "inspect_two_reducers.eval") == {"1": [1, 0], "2": [0, 1], "3": [0, 0]}
    assert scores(LOGS / "inspect_two_reducers.eval", metric="graded/pass_at_2") == {
        "1": [1],
        "2": [1],
        "3": [0],
    }


def test_promptfoos_lines_name_cases_by_their_content():
    found = scores(LOGS / "promptfoo.jsonl")
    assert {case[:4]: runs for case, runs in found.items()} == {"Oslo": [1, 1], "Rome": [0, 0]}


@pytest.mark.parametrize("path", ["terminal_bench", "terminal_bench/results.json", "."])
def test_terminal_bench_as_a_run_its_summary_or_a_folder_of_runs(path):
    assert scores(LOGS / path) == {"sort": [1, 0], "zip": [None, 1]}


def test_slices_come_from_metadata():
    assert slices(LOGS / "inspect_max.eval", "topic") == [("cards",), ("billing",), ("cards",)]
    assert ("region:north", "city:Oslo") in slices(LOGS / "promptfoo.jsonl", "region", "city")
    with pytest.raises(Invalid, match="has topics as a column"):
        slices(LOGS / "inspect_max.eval", "topics")


def test_scores_on_another_scale_and_ids_with_stray_spaces(tmp_path):
    path = tmp_path / "rated.csv"
    path.write_text("case,score\n a ,1\na\u200b,4\nb,5\n")
    assert scores(path, scale="1-5") == {"a": [0, 0.75], "b": [1]}
    assert scores(path, scale="5 to 1") == {"a": [1, 0.25], "b": [0]}
    with pytest.raises(Invalid, match=r"line 3: the score '4'.*--scale"):
        scores(path)


def test_the_check_for_harm_passes_an_unchanged_agent_and_fails_a_harmed_one():
    random = Random(1)

    def check(rate):
        baseline, candidate = (simulated([side] * 60, lambda _: 2, random) for side in (0.7, rate))
        return check_for_harm(baseline, candidate, Policy())

    unchanged = [check(0.7) for _ in range(40)]
    passed = [report for report in unchanged if report.decision == "no harm proven"]
    assert len(passed) >= 38
    assert all(report.could_miss == max(0, -report.low) for report in passed)
    assert {check(0.3).decision for _ in range(10)} == {"rejected"}


def test_the_check_for_harm_does_not_pass_on_errors():
    crashed = results([[None]] * 40)
    assert check_for_harm(crashed, crashed, Policy()).decision == "inconclusive"
    assert check_for_harm(results([[1.0]] * 40), crashed, Policy()).decision != "no harm proven"
