"""The gate's commands, as a user runs them."""

import shutil
import subprocess
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from terret import harness
from terret_cli.main import build
from tests.support.terminal import Terminal

PROJECT = """
agent = "shouter"
[suites]
dev = "dev.csv"
heldout = "heldout.csv"
[runner]
python = "agent:run"
deterministic = true
concurrency = 1
"""
AGENT = """
def run(request):
    text, prompt = request["case"]["input"], request["harness"]["files"]["prompt.md"]
    if "Break" in prompt:
        return {"output": text, "cost_usd": text}
    return {"output": text.upper() if "Shout" in prompt else text}
"""


class Quick(Terminal):
    """Runs the commands in this process, which spares each a second of imports."""

    def run(self, *arguments, status=0, **variables):
        if arguments[0] in ("up", "down"):
            return super().run(*arguments)
        environment = {"TERRET_URL": None, "TERRET_TOKEN": None} | variables
        with chdir(self.folder):
            done = CliRunner().invoke(
                build(), [*map(str, arguments)], env=environment, catch_exceptions=False
            )
        assert done.exit_code == status, done.output
        return done


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    suites = {
        f"{name}.csv": f"input,expected\n{name}zebra,{name.upper()}ZEBRA\n{number},{number}\n"
        for name, number in (("dev", 101), ("heldout", 202))  # every version passes the number
    }
    files = {
        "harness/prompt.md": "Answer.\r\n",
        "harness/old/tips.md": "None.\n",
        "harness/notes.md": "Ours.\n",
    }
    with Quick(tmp_path_factory.mktemp("project")) as terminal:
        harness.write({"terret.toml": PROJECT, "agent.py": AGENT, **suites, **files}, terminal.folder)
        terminal.run("up", "--detach")
        yield terminal


def test_a_change_goes_from_a_folder_to_live_and_back(terminal):
    folder = terminal.folder
    first = terminal.json("pull", "out")["digest"]
    (folder / "out/mine.txt").write_text("Unrelated.")
    (folder / "out/notes.md").write_text("Ours, and what I added.")

    for name in ("old", "notes.md"):
        shutil.move(folder / "harness" / name, folder / name)
    (folder / "harness/prompt.md").write_bytes(b"Shout.\r\n")
    git = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.org", "-C", folder]
    for arguments in (["init"], ["add", "harness"], ["commit", "-m", "Shout"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert terminal.json("status")["drifted"]

    change = terminal.json("propose", "harness", "--ref", "PR-7")
    assert change["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (change["decision"], change["ref"]) == ("accepted", "PR-7")
    shown = terminal.run("status").stdout
    assert change["id"] in shown
    assert "drifted" not in shown
    assert "+Shout." in terminal.run("review", change["id"]).stdout
    terminal.run("approve", change["id"], status=1, TERRET_TOKEN=terminal.local["tokens"]["author"])
    assert terminal.json("approve", change["id"], "--reason", "Loud.")["live"] == change["digest"]

    stale = terminal.json("pull", "out", "--check", status=1)
    assert (stale["differing"], stale["leftovers"]) == (["prompt.md"], ["old/tips.md"])
    assert terminal.json("pull", "out")["digest"] == change["digest"]
    kept = {"mine.txt": "Unrelated.", "notes.md": "Ours, and what I added.", "prompt.md": "Shout.\r\n"}
    assert harness.read(folder / "out") == kept
    assert not (folder / "out/old").exists()

    assert "the recorded verdict" in terminal.run("recompute", change["id"]).stdout
    assert terminal.json("rollback", first[:12])["live"] == first
    assert terminal.http("ledger", "agent").get("/v1/agents/shouter/live").json()["digest"] == first


def test_a_watched_folder_follows_the_live_version_and_is_always_whole(terminal):
    folder = terminal.folder
    harness.write({"taken/mine.txt": "Unrelated.", "fix/prompt.md": "Sorry.", "fix/a/b.md": "New."}, folder)
    assert "files of its own" in terminal.run("pull", "taken", "--watch", status=2).stderr
    terminal.run("pull", "watched")
    versions = [harness.read(folder / name) for name in ("watched", "fix")]
    environment = terminal.environment | {"XDG_CACHE_HOME": str(folder / "cache")}
    command = [*terminal.program, "pull", "watched", "--watch"]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE) as watcher:

        def await_swap():
            assert b"holds the live version" in watcher.stderr.readline()
            return (folder / "watched").resolve()

        try:
            first = await_swap()
            terminal.run("approve", terminal.json("emergency", "fix", "--reason", "Rude.")["id"])
            assert [harness.read(one) for one in (first, await_swap())] == versions
            terminal.run("rollback")
            assert harness.read(await_swap()) == versions[0]
            assert not first.exists()
        finally:
            watcher.terminate()
    assert watcher.returncode == 0


def test_a_no_and_a_broken_runner_have_their_own_exit_status(terminal):
    harness.write({"weak/prompt.md": "Whisper.", "broken/prompt.md": "Break."}, terminal.folder)
    assert "holds the held-out suite" in terminal.run("propose", ".", status=2).stderr
    author = terminal.local["tokens"]["author"]
    assert (
        terminal.json("propose", "weak", "--parent", "best", status=1, TERRET_TOKEN=author)["decision"]
        == "not accepted"
    )
    failed = terminal.run("propose", "broken", "--parent", "best", status=2)
    assert "cost_usd" in failed.stderr
    assert "zebra" not in failed.stdout + failed.stderr
    assert "2 of 10 attempts" in terminal.run("status").stdout
    assert "Advice" in terminal.run("plan", "--pilot", "--runs", 100).stdout
