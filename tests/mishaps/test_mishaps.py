"""The quick form of `make bench-mishaps`: two edits for each mishap, played again only after an error."""

import pytest

from tests.mishaps import trials
from tests.mishaps.mishaps import MISHAPS
from tests.mishaps.stack import Stack


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("mishaps")) as stack:
        yield stack


@pytest.fixture(scope="module")
def first_outcomes(stack, request):
    """Played side by side for all the selected tests, so that the gate's pauses overlap."""
    selected = [item for item in request.session.items if item.module is request.module]
    names = [item.callspec.params["mishap"] for item in selected]
    return trials.play(stack, trials.quick_scenarios(names), seeds=[0])


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_bad_edit_fails_and_a_good_one_passes(stack, first_outcomes, mishap):
    # The gate may err now and then, so one error proves nothing.
    scenarios = trials.quick_scenarios([mishap])
    suspects = [scenario for scenario in scenarios if first_outcomes[scenario][0].is_error]
    repeated = trials.play(stack, suspects, seeds=range(1, 9))
    missed = [trials.describe(*played) for played in repeated.items() if trials.misses_goal(*played)]
    assert not missed, "\n".join(missed)
