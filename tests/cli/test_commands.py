"""Commands against one running stack."""

import pytest

from terret import harness
from tests.gate.test_commands import Quick

FILES = {
    "terret.toml": """
agent = "shouter"
[suites]
dev = "dev.csv"
heldout = "heldout.csv"
[runner]
python = "agent:run"
deterministic = true
concurrency = 1
""",
    "agent.py": "def run(request):\n    return {'output': 'ok'}\n",
    "dev.csv": "input,expected\na question for the proposer to see,ok\n",
    "heldout.csv": "input,expected\na question about a zebra that only the gate has,ok\n",
    "harness/prompt.md": "Answer.\nBe brief.\n",
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Quick(tmp_path_factory.mktemp("project")) as terminal:
        harness.write(FILES, terminal.folder)
        terminal.run("up", "--detach")
        yield terminal


@pytest.fixture
def terminal(stack):
    """A running project, whose files are put back after each test."""
    yield stack
    harness.write(FILES, stack.folder)


def test_an_operator_discards_one_parked_message_with_a_reason(terminal):
    for id in ("first", "second"):
        event = {"specversion": "1.0", "id": id, "source": "test", "type": "no.such.type", "data": {}}
        assert terminal.http("preferences", "agent").post("/v1/feedback", json=event).status_code == 422
    first, second = terminal.json("parked", "list")["parked"]
    discard = ("parked", "discard", "preferences", first["id"], "--reason")
    assert "reason" in terminal.run(*discard, " ", status=2).stderr
    assert terminal.json(*discard, "A test sent it.")["parked"] == [second]
    terminal.run(*discard, "Again.", status=2)


def test_a_pull_takes_converted_line_ends_for_no_edit(terminal):
    prompt = terminal.folder / "harness/prompt.md"
    prompt.write_bytes(b"Answer.\r\nBe kind.\r\n")
    assert "never proposed" in terminal.run("pull", status=1).stderr
    prompt.write_bytes(b"Answer.\r\nBe brief.\r\n")
    assert terminal.json("pull")["differing"] == ["prompt.md"]
    assert prompt.read_bytes() == b"Answer.\nBe brief.\n"


def test_a_dry_run_warns_of_stale_code_and_goes_on(tmp_path):
    with Quick(tmp_path) as terminal:
        terminal.run("init", ".")
        terminal.run("up", "--detach")
        terminal.edit("agent.py", "def run", "# edited\ndef run")
        checked = terminal.run("improve", "--dry-run")
        assert "agent.py" in checked.stderr
        assert "Ready" in checked.stdout
        assert "agent.py" in terminal.run("improve", status=1).stderr


def test_a_proposal_that_gets_no_verdict_still_gives_its_id(tmp_path):
    broken = "def run(request):\n    return {'output': 'ok', 'cost_usd': 'a lot'}\n"
    with Quick(tmp_path) as terminal:
        harness.write(FILES | {"agent.py": broken}, tmp_path)
        terminal.run("up", "--detach")
        terminal.edit("harness/prompt.md", "brief", "kind")
        failed = terminal.json("propose", status=2)
        assert terminal.json("review", failed["id"])["reason"] == failed["error"]


def test_a_decline_says_that_its_reason_was_withheld(terminal):
    terminal.edit("terret.toml", "concurrency = 1", "concurrency = 2")
    change = terminal.json("apply")["change"]
    reason = "It breaks a question about a zebra that only the gate has"
    said = terminal.run("decline", change, "--reason", reason).stdout
    assert "withheld" in said
    assert "zebra" not in said
