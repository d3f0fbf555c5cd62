from pathlib import Path

import pytest

from terret_trials.sandbox import landlock as landlock
from tests.support.terminal import Terminal
from tests.trials.support import write

PROJECT = """
    agent = "curious"
    suites = { dev = "dev.csv", heldout = "heldout.csv" }
    runner = { python = "agent:run", scorer = "runner", deterministic = true, env = ["PROJECT"] }
    editable = [{ file = "prompt.md" }]
"""
AGENT = """
    import os

    def denied(name, mode):
        try:
            open(os.path.join(os.environ["PROJECT"], name), mode)
        except PermissionError:
            return True

    def run(request):
        open("/etc/hosts").close()  # in a folder that also holds secrets
        worker = f"/proc/{os.getppid()}/environ"
        secrets = ["heldout.csv", ".terret/gate/gate.db", ".terret/local.json", worker]
        confined = all(denied(name, "r") for name in secrets) and denied(".terret/proposer/note", "w")
        return {"passed": bool(confined) and request["harness"]["files"]["prompt.md"] == "new"}
"""


@pytest.mark.skipif(landlock.protection() == "none", reason="needs Landlock")
def test_the_embedded_stack_confines_the_proposer_and_held_out_runs(tmp_path):
    suites = {
        f"{side}.csv": "input\n" + "".join(f"{side}{n}\n" for n in range(20)) for side in ("dev", "heldout")
    }
    files = {"terret.toml": PROJECT, "agent.py": AGENT, "harness/prompt.md": "old", "new/prompt.md": "new"}
    with Terminal(write(tmp_path, files | suites)) as shell:
        assert "Landlock" in shell.run("up", "--detach", PROJECT=str(tmp_path)).stdout
        verdict = shell.run("propose", "new", "--json").stdout
        assert '"accepted"' in verdict
        assert "landlock" in verdict
        assert shell.json("improve")["runs"]
        token = shell.json("token", "create", "dee", "--role", "operator")["token"]
        with shell.http("proposer", "auditor") as proposer:
            answer = proposer.get("/v1/feeds", headers={"Authorization": f"Bearer {token}"})
        assert answer.status_code == 200
        assert "NoNewPrivs:\t1" in Path(f"/proc/{shell.local['pids']['proposer']}/status").read_text()
