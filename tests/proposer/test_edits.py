"""Edits in storage."""

import json

from hypothesis import given
from hypothesis import strategies as st

from terret.api.proposer import Edit, Replace, SetValue
from terret_proposer.domain.values import StepResult
from terret_trials.suites.cases import Case
from tests.proposer.memory import MemoryPort

keys = st.lists(st.text() | st.integers(0, 99), min_size=1, max_size=3).map(tuple)
scalars = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
set_values = st.builds(SetValue, file=st.text(), key=keys, old=st.none() | scalars, new=scalars)
replaces = st.builds(Replace, file=st.text(), key=st.none() | keys, old=st.text(), new=st.text())
edits = st.builds(Edit, changes=st.lists(set_values | replaces, min_size=1), summary=st.text(min_size=1))


@given(edits)
def test_any_edit_survives_storing_and_reading(edit):
    step = StepResult.model_validate_json(StepResult(value=edit.model_dump(mode="json")).model_dump_json())
    for read in (Edit.model_validate(step.value), Edit.model_validate_json(edit.model_dump_json())):
        assert repr(read.changes) == repr(edit.changes)  # equality would take True for 1
        assert read.id == edit.id


def test_an_edit_that_was_stored_without_kinds_keeps_its_meaning_and_its_id():
    changes = [
        {"file": "s.json", "key": ["a"], "old": "x", "new": "y"},
        {"file": "prompt.md", "key": None, "old": "x", "new": "y"},
    ]
    edit = Edit.model_validate({"changes": changes, "summary": "Both"})
    assert [type(change) for change in edit.changes] == [SetValue, Replace]
    assert edit.id == "65eea6def8ab"


async def test_a_replacement_inside_a_value_reaches_the_gate():
    async def reword(brief):
        change = Replace(file="s.json", key=("prompt",), old="briefly", new="in full")
        return [Edit(changes=[change], summary="Ask for more")]

    cases = [Case(id=str(n), input=n) for n in range(20)]
    files = {"s.json": '{"prompt": "Answer briefly."}'}
    port = MemoryPort(files, cases, lambda files, case, _: case.input % 2 or "full" in files["s.json"])
    await port.run_campaign([{"file": "s.json", "key": "prompt"}], strategies={"reword": reword}, rounds=1)
    assert json.loads(port.harnesses[port.best]["s.json"]) == {"prompt": "Answer in full."}
