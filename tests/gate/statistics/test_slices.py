import pytest

from tests.benchmarks.gate.sliced import TWELVE_SLICES, Sliced


@pytest.mark.parametrize("world", TWELVE_SLICES.values(), ids=TWELVE_SLICES)
def test_the_ruin_of_one_slice_in_twelve_stops_a_large_gain(world):
    ruinous = [world.judge(True, seed) for seed in range(20)]
    sound = [world.judge(False, seed) for seed in range(20)]
    assert sum(verdict.decision == "accepted" for verdict in ruinous) <= 1
    assert sum(verdict.decision == "accepted" for verdict in sound) >= 18


@pytest.mark.parametrize("deterministic", [False, True])
def test_a_verdict_names_the_slices_that_the_budget_could_not_cover(deterministic):
    verdict = Sliced(3000, deterministic, slices=300).judge(False, seed=1, max_runs=1000)
    assert verdict.decision == "accepted"
    assert verdict.runs <= 1000
    assert len(verdict.uncovered) > 200
    assert repr(verdict.uncovered[0]) in verdict.why
    assert len(verdict.why) < 500


def test_every_slice_is_covered_where_the_budget_allows():
    verdict = Sliced(3750, False).judge(False, seed=1)
    assert (verdict.decision, verdict.uncovered) == ("accepted", [])
    assert all(found.pairs for found in verdict.slices.values())
