"""Reviewing, inspecting and rolling back, as a user runs the commands."""

import json
from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import pytest

from terret import harness
from tests.gate.test_commands import PROJECT, Quick

AGENT = """
def run(request):
    text, prompt = request["case"]["input"], request["harness"]["files"]["prompt.md"]
    return {"output": text.upper() if text[0] in prompt else text, "cost_usd": 0.001 * len(prompt)}
"""


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    files = {
        "terret.toml": PROJECT,
        "agent.py": AGENT,
        "dev.csv": "input,expected\ndog,DOG\n",
        "heldout.csv": "input,expected\nyak,YAK\nzebra,ZEBRA\nxerus,XERUS\nwolf,WOLF\n",
        "harness/prompt.md": "w",
    }
    with Quick(tmp_path_factory.mktemp("project")) as terminal:
        harness.write(files, terminal.folder)
        terminal.run("up", "--detach")
        yield terminal


def propose(terminal, prompt):
    (terminal.folder / "harness/prompt.md").write_text(prompt)
    return terminal.json("propose", "harness", "--parent", "best")


def test_a_stack_of_changes_is_reviewed_inspected_approved_and_rolled_back(terminal):
    dear = propose(terminal, "wx.")
    top = propose(terminal, "wxy")
    reading = terminal.run("inspect", dear["id"], "--reason", "It is dear.").stdout
    for part in ("Expected:\n    XERUS", "Baseline, score 0:\n    xerus", "Candidate, score 1:\n    XERUS"):
        assert part in reading
    [entry] = terminal.json("ledger", "log", "--type", "inspected")["entries"]
    assert (entry["body"]["cases"], entry["body"]["reason"]) == (1, "It is dear.")
    assert "xerus" not in json.dumps(terminal.json("ledger", "log")).lower()
    assert "The baseline scores 25.0 in 4 runs" in terminal.run("ledger", "show", dear["id"]).stdout

    assert "+200.0%" in terminal.run("status").stdout.split(top["id"])[1]
    terminal.run("approve", top["id"], "--expect", dear["revision"], status=1)
    approved = terminal.run("approve", top["id"], "--expect", top["revision"]).stdout
    assert "+50.0 points over live, and cost +200.0%" in approved
    assert dear["id"] in approved

    last = propose(terminal, "wxyz")
    assert "had read held-out cases" in terminal.run("approve", last["id"]).stdout

    def roll_back(_):
        command = [*terminal.program, "rollback"]
        return run(command, cwd=terminal.folder, env=terminal.environment, capture_output=True).returncode

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(roll_back, range(2))) == [0, 1]
    assert terminal.json("status")["live"] == top["digest"]


def test_a_change_that_was_judged_again_is_approved_only_by_its_new_revision(terminal):
    terminal.run("pull", "fix")
    harness.write({"fix/note.md": "A fix."}, terminal.folder)
    seen = propose(terminal, "wxyz!")
    terminal.run("approve", terminal.json("emergency", "fix", "--reason", "Fire.")["id"])
    with terminal.http("gate", "reviewer") as http:
        current = http.get(f"/v1/agents/shouter/changes/{seen['id']}?wait=60").json()
    assert "was judged again" in terminal.run("approve", seen["id"], status=1).stderr
    assert f"--expect {current['revision']}" in terminal.run("review", seen["id"]).stdout
    assert terminal.json("approve", seen["id"], "--expect", current["revision"])["state"] == "released"
