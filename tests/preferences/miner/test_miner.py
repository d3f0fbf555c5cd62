"""The miner as a governed harness, and the commands around it."""

import json
import shutil

from terret_preferences.domain.settings import MinerSettings
from terret_preferences.miner.runner import replay, score
from tests.preferences.support import path, said
from tests.support.terminal import Terminal

STRAY = {
    "aspect": "tone",
    "value": "casual",
    "steps": [{"kind": "style", "wants": "casual"}, {"kind": "request"}],
}


def scored(wanted, **settings):
    return score(
        {"case": {"expected": {"wanted": wanted}}, "output": replay(STRAY, MinerSettings(**settings))}
    )["score"]


def test_haste_and_caution_both_cost_and_a_request_is_no_complaint():
    hasty = {"min_evidence": 1, "min_confidence": 0.3, "drop_confidence": 0.1}
    assert (scored(False, **hasty), scored(False)) == (0, 1)
    assert (scored(True, **hasty), scored(True)) == (1, 0)
    assert scored(False, complaints=["request"]) == 0


def test_a_miner_that_generalises_from_one_correction_is_improved_through_the_gate(tmp_path):
    with Terminal(tmp_path / "miner") as terminal:
        terminal.run("init", ".", "--example", "miner")
        heldout = terminal.folder / "heldout.jsonl"  # each run starts a process, so fewer will do here
        heldout.write_text("".join(heldout.read_text().splitlines(keepends=True)[:12]))
        candidate = shutil.copytree(terminal.folder / "harness", tmp_path / "candidate")
        terminal.edit(candidate / "miner.toml", "min_evidence = 1", "min_evidence = 2")
        assert terminal.json("propose", candidate)["decision"] == "accepted"


def test_users_removals_make_suites_with_no_text_and_no_ids(terminal):
    terminal.run("up", "--detach")
    http, users = terminal.http("preferences", "agent"), [f"zoë/{number}" for number in range(40)]
    events = [
        said("Too formal, zebra.", task="zebra", task_id=f"zebra {draft}", user=user)
        for number, user in enumerate(users)
        for draft in range(3 + number)
    ]
    http.post("/v1/feedback", json=events).raise_for_status()
    for user in users[1:]:
        [found] = http.get(f"{path(user)}/preferences").json()["preferences"]
        http.delete(f"{path(user)}/preferences/{found['id']}").raise_for_status()

    written = terminal.json("preferences", "miner", "../miner")
    text = "".join((terminal.folder / f"../miner/{side}.jsonl").read_text() for side in ("dev", "heldout"))
    assert written["dev"] + written["heldout"] == 39
    assert {json.loads(line)["expected"]["wanted"] for line in text.splitlines()} == {False}
    assert not any(mark in text for mark in ("zebra", "zo", "formal"))

    assert "casual tone" in terminal.run("preferences", "list", users[0], COLUMNS="200").stdout
    assert terminal.json("preferences", "state", users[0], "Give distances in furlongs")["aspect"] == "other"
    terminal.run("preferences", "erase", users[0])
    files = [file for file in (terminal.folder / ".terret").rglob("*") if file.is_file()]
    assert not any(mark in file.read_bytes() for file in files for mark in (b"furlongs", "zoë".encode()))
