from random import Random

import pytest

from terret.errors import Invalid
from terret_gate import Policy
from terret_gate.compare import compare, markdown
from terret_gate.compare.rows import Row
from tests.benchmarks.gate.worlds import changed, mixed, suite
from tests.support.terminal import Terminal


def results(scores, **fields):
    return {str(n): [Row("", str(n), score, **fields) for score in runs] for n, runs in enumerate(scores)}


def simulated(rates, trials, random):
    return results(
        [[float(random.random() < rate) for _ in range(trials(n))] for n, rate in enumerate(rates)]
    )


def test_no_gain_is_rarely_accepted_even_where_the_helped_cases_are_run_most():
    random, rates = Random(1), suite(51)
    other = mixed(rates, random)

    def trials(case):
        return 12 if other[case] > rates[case] else 3

    reports = [
        compare(simulated(rates, trials, random), simulated(other, trials, random), Policy())
        for _ in range(150)
    ]
    assert sum(report.decision == "accepted" for report in reports) <= 7
    assert sum(report.low <= 0 <= report.high for report in reports) >= 135


def test_a_gain_is_accepted_in_any_order_of_cases():
    random, rates = Random(1), suite(120)
    old, new = (simulated(one, lambda _: 5, random) for one in (rates, changed(rates, 0.1, "spread", random)))
    report = compare(old, new, Policy())
    assert (report.decision, report.holds_for) == ("accepted", "this suite")
    assert report.gain == pytest.approx(report.candidate.score - report.baseline.score)
    assert compare(dict(reversed(old.items())), new, Policy()) == report
    assert compare(new, old, Policy()).decision == "rejected"


def test_repeats_from_a_cache_count_once():
    old, new = [[0] * 50] * 3, [[1] * 50] * 3
    assert compare(results(old), results(new), Policy()).decision == "accepted"
    report = compare(results(old, cached=True), results(new, cached=True), Policy())
    assert (report.decision, report.candidate.runs) == ("inconclusive", 3)


def test_errors_and_missing_cases_stay_in_the_denominator():
    report = compare(results([[1]] * 90), results([[1]] * 30 + [[None]] * 30), Policy())
    assert (report.decision, report.gain) == ("rejected", pytest.approx(-2 / 3))
    assert report.notes == [
        "Cases that the candidate lacks, counted as failed: 30.",
        "Runs of the candidate with an error or no score: 30.",
        "Where both sides answered, the score goes from 1.000 to 1.000.",
    ]


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("runs", [[[None]] * 200, [[None]] * 120 + [[1]] * 80, [[0]] * 200])
def test_errors_on_both_sides_are_no_tie(runs, deterministic):
    report = compare(results(runs), results(runs), Policy(), "no-worse", deterministic)
    assert report.decision == "inconclusive"
    assert report.baseline.failed == report.candidate.failed == runs.count([None])
    assert "inconclusive" in markdown(report)


def test_errors_on_both_sides_do_not_dilute_a_loss():
    old, new = results([[1, None, None, None]] * 100), results([[0.9, None, None, None]] * 100)
    assert compare(old, new, Policy(), "no-worse").gain == pytest.approx(-0.1)


@pytest.mark.parametrize("errors", [28, 80])
@pytest.mark.parametrize("deterministic", [False, True])
def test_the_baselines_errors_cannot_win_it_for_the_candidate(errors, deterministic):
    old = results([[None]] * errors + [[1]] * (80 - errors))
    report = compare(old, results([[1]] * 80), Policy(), deterministic=deterministic)
    assert (report.decision != "accepted", report.gain) == (True, 0)
    assert (report.baseline.runs, report.baseline.failed) == (80, errors)


def test_the_candidates_errors_count_against_it_and_a_few_errors_hide_no_gain():
    old = results([[1]] * 40 + [[0]] * 40)
    assert compare(old, results([[None]] * 39 + [[1]] * 41), Policy()).decision != "accepted"
    assert (
        compare(old | results([[None]] * 3), results([[None]] + [[1]] * 79), Policy()).decision == "accepted"
    )


def test_a_slice_in_error_is_named_and_stops_an_accept_where_it_is_protected():
    broken = results([[None]] * 5, slices=("tools",))
    old, new = results([[0]] * 60) | broken, results([[1]] * 60) | broken
    assert "`tools` | 0 | – | – | not measured" in markdown(compare(old, new, Policy()))
    assert compare(old, new, Policy(protected={"tools": 0.2})).decision == "inconclusive"


@pytest.mark.parametrize(("first_slice", "accepts"), [(0.0, range(3)), (0.75, range(36, 41))])
@pytest.mark.parametrize("size", [10, 20])
def test_the_ruin_of_one_slice_in_twelve_is_not_accepted(size, first_slice, accepts):
    random = Random(0)

    def sliced(rates):
        cases = [(f"{name}-{n}", str(name), rate) for name, rate in enumerate(rates) for n in range(size)]
        return {c: [Row("", c, float(random.random() < rate), slices=(name,))] for c, name, rate in cases}

    reports = [compare(sliced([0.35] * 12), sliced([first_slice] + [0.75] * 11), Policy()) for _ in range(40)]
    assert sum(report.decision == "accepted" for report in reports) in accepts


def test_different_suites_are_refused():
    with pytest.raises(Invalid, match="different suites"):
        compare(results([[1]] * 10), results([[1]]), Policy())


def test_no_worse_and_exact():
    same = results([[1]] * 200)
    assert compare(same, same, Policy()).decision == "rejected"
    assert compare(same, same, Policy(), "no-worse").decision == "accepted"
    report = compare(results([[0], [1]]), results([[1], [1]]), Policy(), deterministic=True)
    assert (report.decision, report.low, report.high, report.confidence) == ("accepted", 0.5, 0.5, 1)


@pytest.mark.parametrize("protected", [{}, {"<b>|`@all": 0.2}])
def test_a_harmed_slice_vetoes_and_its_name_stays_text(protected):
    old = results([[0] * 3] * 60) | results([[1] * 3] * 6, slices=("<b>|`@all",))
    new = results([[1] * 3] * 60) | results([[0] * 3] * 6)
    report = compare(old, new, Policy(protected=protected))
    assert (report.decision, report.gain > 0.7) == ("rejected", True)
    assert markdown(report).count("`<b>¦'@all`") == markdown(report).count("@all") == 2


def test_the_command(tmp_path):
    terminal = Terminal(tmp_path)
    for name, passing in (("a", 20), ("b", 40)):
        rows = "".join(f"{n},{int(n < passing)},0.1\n" for n in range(50))
        (tmp_path / f"{name}.csv").write_text(f"case,passed,cost\n{rows}")
    report = terminal.json("compare", "a.csv", "b.csv")
    assert (report["decision"], report["gain"]) == ("accepted", pytest.approx(0.4))
    assert terminal.run("compare", "b.csv", "a.csv", "--markdown", status=1).stdout.startswith(
        "### Terret: rejected"
    )
    assert "c.csv: No such file" in terminal.run("compare", "a.csv", "c.csv", status=2).stderr


def runs_scoring(scores):
    return {str(case): [Row("here", str(case), score)] for case, score in enumerate(scores)}


def test_errors_on_a_large_part_of_the_cases_may_hide_a_loss():
    before = runs_scoring([None] * 160 + [1.0, 1.0, 0.0] * 80)
    after = runs_scoring([None] * 160 + [1.0] * 240)
    assert compare(before, after, Policy()).decision == "inconclusive"


def test_two_sides_that_score_next_to_nothing_are_not_called_no_worse():
    before = runs_scoring([1.0] * 2 + [0.0] * 298)
    after = runs_scoring([1.0] + [0.0] * 299)
    assert compare(before, after, Policy(), "no-worse").decision == "inconclusive"
