"""The rules for gathering a canary's scores."""

from terret_gate.domain import CANARY_SCORES
from terret_gate.domain.commands import RecordCanaryScores
from terret_gate.domain.events import CanaryObserved
from tests.support.decider import given


def test_an_empty_batch_is_recorded_only_to_start_the_clock():
    empty = RecordCanaryScores("support", {})
    [first] = given(CANARY_SCORES).when(empty).then(CanaryObserved)
    given(CANARY_SCORES, first).when(empty).then()
    given(CANARY_SCORES, first).when(RecordCanaryScores("support", {"v1": [1.0]})).then(CanaryObserved)
