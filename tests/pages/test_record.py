import csv
from pathlib import Path
from urllib.parse import quote
from zipfile import ZipFile

import pytest

from tests.pages.support import HOSTILE, LONG
from tests.support.servers import wait_for


@pytest.fixture(scope="module")
def released(stack):
    before, id = stack.served, stack.propose(step=4).rpartition("/")[2]
    stack.call("reviewer", f"/gate/v1/agents/support/changes/{id}/approve", {"reason": LONG})
    return before, stack.served


def test_an_auditor_filters_changes_and_entries(tab, released):
    tab.open("/ledger/")
    tab.get_by_label("Outcome").select_option("released")
    tab.press("Filter")
    assert "released" in tab.locator("td .badge:first-child").all_text_contents()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download as CSV").press("Enter")
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == tab.locator("tbody tr").count()
    tab.press(tab.locator("td a").first.text_content(), "link")
    steps = tab.locator(".timeline strong").all_text_contents()
    assert steps == ["Proposal received", "Proposal judged", "Change approved", "Version released"]

    tab.press("Timeline", "link")
    tab.get_by_label("Type").fill("Change approved")
    tab.press("Filter")
    assert set(tab.locator(".timeline strong").all_text_contents()) == {"Change approved"}
    tab.get_by_label("Person or program").fill(HOSTILE)
    tab.press("Filter")
    assert "No entry matches" in tab.text
    assert tab.get_by_label("Person or program").input_value() == HOSTILE
    tab.open(f"/ledger/entries?type={quote(LONG)}", 422)


def test_the_harness_at_any_time_and_a_diff_of_two_versions(tab, released):
    before, after = released
    tab.open("/ledger/")
    tab.press("Harness", "link")
    assert tab.locator(".file pre").all_text_contents() == [*after["files"].values()]
    tab.press(tab.locator("td a", has_text=before["digest"][:12]).first.text_content(), "link")
    tab.press("Show what was live")
    assert tab.locator(".file pre").all_text_contents() == [*before["files"].values()]

    tab.locator("select[name=old]").select_option(before["digest"])
    tab.locator("select[name=new]").select_option(after["digest"])
    tab.press("Compare")
    assert tab.locator(".added td:last-child").all_text_contents() == [after["files"]["level.txt"]]
    tab.open("/ledger/agents/support?at=2001-01-01T00:00")
    assert "No version of the agent support was live" in tab.text
    assert tab.get_by_label("Time (UTC)").input_value() == "2001-01-01T00:00"


def test_interventions_are_in_one_list(tab, stack, released):
    stack.terminal.run("freeze", "--reason", HOSTILE)
    stack.terminal.run("unfreeze", "--reason", "The sale is over.")
    wait_for(lambda: "The sale is over." in str(stack.call("auditor", "/ledger/v1/entries?type=freeze")))
    tab.open("/ledger/")
    tab.press("Interventions", "link")
    tab.press("Filter")
    titles = tab.locator(".timeline strong").all_text_contents()
    assert titles[-2:] == ["Freeze set", "Freeze lifted"]
    assert "Proposal received" not in titles


def test_the_evidence_pack_from_the_page_verifies(tab, stack, released, tmp_path):
    tab.open("/ledger/verification")
    tab.press("Check all history now")
    assert "found no fault in" in tab.text
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download the pack").press("Enter")
    ZipFile(download.value.path()).extractall(tmp_path / "pack")
    (tmp_path / "key").write_text(tab.locator("pre").last.text_content())
    verified = stack.terminal.json("ledger", "verify", tmp_path / "pack", "--key", tmp_path / "key")
    assert (verified["ok"], verified["anchored"]) == (True, True)


def test_only_auditors_read_the_ledger(stranger, stack):
    stranger.sign_in("ledger", stack.terminal.local["tokens"]["reviewer"], status=403)
    for path in (
        "entries",
        "changes/x",
        "agents/support",
        "agents/support/diff",
        "verification",
        "evidence",
        "changes.csv",
        "entries.csv",
    ):
        stranger.open(f"/ledger/{path}", 403)
