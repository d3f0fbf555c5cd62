"""What `terret improve` and `terret report` show."""

import pytest

from terret_cli.render import campaigns
from terret_cli.render import console as output


def proposal(id, decision, reason, summary="Set retries to 3"):
    evidence = None if decision == "dropped" else {"runs": 100, "cost_usd": 1.5, "slices": {}}
    gains = {"claimed_gain": 0.1, "measured_gain": evidence and 0.07, "evidence": evidence}
    return {"id": id * 12, "round": 1, "summary": summary, "decision": decision, "reason": reason, **gains}


CAMPAIGN = {
    "proposals": [
        proposal("a", "dropped", "It did not help on the dev suite."),
        proposal("b", "rejected", "It harms the slice fresh. " * 5, "Cache [all] lookups for a day; " * 3),
        proposal("c", "dropped", "It did not help on the dev suite."),
        proposal("d", "accepted", "It is better."),
    ],
    "rounds": [],
    "reason": "All 8 rounds are done.",
    "runs": 1_200,
    "cost_usd": 12,
    "best": "1" * 64,
    "live": "2" * 64,
}


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(output.out, "_width", 80)

    def show(parts):
        with output.out.capture() as captured:
            output.show(output.out, *parts, *campaigns.next_step(CAMPAIGN))
        assert max(map(len, captured.get().splitlines())) <= 80
        return captured.get()

    return show


def test_a_campaign_ends_with_its_verdicts_and_only_counts_what_was_dropped(shown):
    text = shown(campaigns.in_brief(CAMPAIGN))
    assert [id for id in "abcd" if id * 12 in text] == ["b", "d"]
    assert "Dropped before the gate: 2." in text
    assert "It harms the slice fresh." in text
    assert "Spent 1,200 runs ($12.00) on dev, and 200 runs ($3.00) at the gate." in text


def test_the_report_lists_dropped_edits_under_their_reason(shown):
    text = shown(campaigns.in_full(CAMPAIGN))
    assert text.count("It did not help") == 1
    assert text.index("It did not help") < text.index("a" * 12) < text.index("c" * 12) < text.index("b" * 12)
