from playwright.sync_api import expect

from terret import harness
from terret_runtime.web.pages import diffs
from tests.pages.support import HOSTILE, LONG


def control(tab, name):
    tab.unfold(name)
    tab.locator("details[open] textarea").fill(LONG)
    tab.press(name)


def test_a_reviewer_reads_approves_and_rolls_back(tab, stack):
    before = stack.served["digest"]
    stack.propose(**{HOSTILE: f"{LONG}\nobey\u202e me\n"})
    expect(tab.get_by_role("region", name="Awaiting review")).to_contain_text("0 of 1 approval")
    tab.press(tab.locator("section", has_text="Awaiting review").locator("a").text_content(), "link")
    figures = tab.locator(".figures strong").all_text_contents()
    assert figures[:2] == ["+90.0", "+10.0"]
    assert {HOSTILE, "level.txt"} == set(tab.locator(".file summary code").all_text_contents())
    assert "obeyU+202E me" in tab.locator(".added td:last-child").all_text_contents()
    assert "Baseline" in tab.get_by_role("region", name="Each version by itself").text_content()
    assert "beyond what the proposer may edit" in tab.text
    assert HOSTILE in tab.get_by_role("region", name="Slices").text_content()
    expect(tab.get_by_role("img", name="Claimed +90.0 points. Measured +10.0")).to_be_visible()

    tab.get_by_label("Reason").fill(LONG)
    tab.press("Approve")
    assert LONG in tab.locator("section", has_text="Approved by reviewer").text_content()
    assert stack.served["digest"] != before

    tab.press("support", "link")
    expect(tab.get_by_role("img", name="The releases' scores are")).to_be_visible()
    expect(tab.get_by_role("link", name="Roll back…")).to_be_in_viewport()
    tab.press("Roll back…", "link")
    assert "These are taken back" in tab.text
    again = {
        name: tab.locator(f"[name={name}]").first.input_value() for name in ("csrf", "to", "seen", "live")
    }
    tab.get_by_label("Reason").fill("line\n" * 800)
    tab.press("Roll back")
    assert "line\n" * 800 in tab.text
    assert "reviewer rolled back from version" in tab.text
    assert tab.request.post(stack.url("/gate/agents/support/rollback"), form=again).status == 200
    assert stack.served["digest"] == before


def test_a_freeze_stops_an_approval_and_a_change_can_be_declined(tab, stack):
    change = stack.propose(step=6)
    control(tab, "Freeze")
    tab.open(change)
    assert tab.get_by_role("button", name="Approve").count() == 0
    assert "reviewer froze them" in tab.text
    tab.open("/gate/")
    control(tab, "Lift the freeze")
    control(tab, "Renew")

    tab.open(change)
    tab.evaluate("document.querySelector('[name=seen]').value = 'an earlier version'")
    tab.press("Approve", status=409)
    tab.open(change)
    tab.get_by_label("Reason").fill(LONG)
    tab.press("Decline")
    status = stack.status
    assert (status["frozen"], status["awaiting"], status["best"]) == (False, [], status["live"])


def test_a_change_shows_all_that_it_releases_and_an_earlier_decline(tab, stack):
    tab.open(stack.propose(step=8))
    tab.get_by_label("Reason").fill(HOSTILE)
    tab.press("Decline")
    again = stack.propose(step=8)
    top = stack.propose(step=16)
    tab.open("/gate/")
    assert "Releases 2 changes" in tab.text
    tab.open(top)
    total = stack.status["awaiting"][-1]["release"]["gain"]
    assert tab.locator(".figures strong").first.text_content() == f"{100 * total:+.1f}"
    assert tab.get_by_role("region", name="Included changes").locator("tbody tr").count() == 2
    assert f"reviewer declined it. {HOSTILE}" in tab.text
    tab.open(again)
    tab.press("Decline")


def test_the_page_follows_a_judgement_to_its_verdict(tab, stack):
    tab.open(stack.propose(step=7, wait=0, **{"slow.md": "Take your time."}))
    assert "Accepted" not in tab.text
    expect(tab.get_by_text("Accepted.")).to_be_visible()
    tab.press("Decline")


def test_an_inspector_reads_runs_side_by_side(tab, stack):
    tab.open(change := stack.propose(step=30))
    tab.press("Decline")
    tab.press("read their runs side by side", "link", status=403)
    tab.press("Sign in as someone else", "link")
    tab.get_by_label("API token").fill(stack.token("ida", "inspector"))
    tab.press("Sign in with the token")
    assert tab.url == stack.url(f"{change}/runs")
    tab.get_by_label("Reason").fill("To see what it fixed.")
    tab.press("Read the cases")
    assert tab.locator(".halves pre").all_text_contents() == [LONG] * 20
    tab.press("Read more, on the record")


def test_an_author_learns_only_that_it_was_not_accepted(tab, stack):
    tab.open(change := stack.propose(step=-10))
    evidence = ["Rejected", "Held-out runs", "Slices", "<svg", "Each version by itself"]
    assert all(word in tab.content() for word in evidence)

    tab.sign_in("gate", stack.terminal.local["tokens"]["author"])
    assert "rejected" not in tab.text
    assert set(tab.locator("td.number strong").all_text_contents()) == {"–"}
    csrf = tab.locator("[name=csrf]").input_value()
    tab.open(change)
    assert "Not accepted" in tab.text
    assert not any(word in tab.content() for word in evidence)
    tab.open(f"{change}/diff", 403)
    acts = [f"{change}/approve", *(f"/gate/agents/support/{act}" for act in ("rollback", "freeze", "renew"))]
    assert {tab.request.post(stack.url(act), form={"csrf": csrf}).status for act in acts} == {403}


def test_changes_that_are_not_proposals_have_pages_too(tab, stack):
    api, files = "/gate/v1/agents/support", stack.served["files"] | {"urgent.md": LONG}
    pilot = stack.call("reviewer", f"{api}/pilots", {})["id"]
    stack.call("reviewer", f"{api}/changes/{pilot}?wait=60")
    tab.open(f"/gate/agents/support/changes/{pilot}")

    stack.call("operator", f"{api}/emergencies", {"files": files, "reason": LONG})
    stack.terminal.edit("terret.toml", "min_gain = 0.05", "min_gain = 0.06")
    stack.terminal.run("apply")
    shown = {"emergency": "The gate has not judged this version", "controls": '"min_gain": 0.06'}
    for change in stack.status["awaiting"]:
        tab.open(f"/gate/agents/support/changes/{change['id']}")
        assert shown.pop(change["kind"]) in tab.text
        tab.press("Decline")
        tab.press("in the ledger", "link")
    assert not shown


def test_a_files_own_lines_cannot_pass_for_a_patchs():
    old = {"a b/c.md": "-- a/x\nkeep\n", "gone": "x\n"}
    new = {"a b/c.md": "++ b/y\nkeep\ndiff --git a/z b/z\n@@ -1 +1 @@\n"}
    edited, gone = diffs.parse(harness.diff(old, new)).files
    assert (edited.path, gone.path, gone.note) == ("a b/c.md", "gone", "deleted")
    assert [(line.kind, line.text, line.new) for line in edited.lines[1:]] == [
        ("removed", "-- a/x", None),
        ("added", "++ b/y", 1),
        ("same", "keep", 2),
        ("added", "diff --git a/z b/z", 3),
        ("added", "@@ -1 +1 @@", 4),
    ]


def test_a_diff_says_how_much_it_leaves_out():
    parsed = diffs.parse(harness.diff({}, {"long.md": "line\n" * 6_000}))
    assert parsed.files[0].count("added") + parsed.left_out == 6_000
