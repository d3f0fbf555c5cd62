"""Each version's own results, and readings of held-out runs, in the ledger's answers and reports."""

import csv
import io

from terret.events import gate
from tests.ledger.story import CY, approved, event, judged, proposed, registered, released, shipped

EVIDENCE = {
    "gain": 0.1,
    "low": 0.02,
    "high": 0.2,
    "runs": 80,
    "baseline": {"score": 0.5, "runs": 40, "failed": 3},
    "candidate": {"score": 0.6, "runs": 40, "failed": 0},
    "fixed": 6,
    "broken": 2,
    "uncovered": ["=rare", "<b>"],
}


async def test_reports_show_each_version_and_each_reading_and_older_verdicts_without(sqlite_stage):
    reading = event(gate.RunsInspected, change="p2", actor=CY, reason="Two broke.", cases=2)
    await sqlite_stage.tell(registered(), *shipped(1), proposed(2), judged(2, evidence=EVIDENCE))
    await sqlite_stage.tell(reading, approved("p2"), released(2))

    change = await sqlite_stage.get("/changes/p2")
    assert EVIDENCE.items() <= change["measured"].items()
    assert gate.RunsInspected.type in [entry["type"] for entry in change["history"]]
    assert (await sqlite_stage.get("/exceptions"))["exceptions"] == []

    table = await sqlite_stage.text("/report", format="csv")
    _, old, new = csv.DictReader(io.StringIO(table))
    columns = ("baseline_score", "baseline_failed", "candidate_runs", "fixed", "broken", "uncovered")
    assert [old[name] for name in columns] == [""] * 6
    assert [new[name] for name in columns] == ["0.5", "3", "40", "6", "2", "'=rare; <b>"]

    page = await sqlite_stage.text("/report")
    assert page.count("<dt>Baseline</dt>") == 1
    for text in ("50.0 in 40 runs, of which 3 failed", "6 fixed, 2 broken", "&lt;b&gt;", "Runs inspected"):
        assert text in page
