"""An auditor's commands, on the embedded stack."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.terminal import Terminal


@pytest.mark.long
def test_an_audit_from_a_release_to_a_restored_backup(tmp_path):
    Terminal(tmp_path).run("init", "project")
    with Terminal(tmp_path / "project") as terminal:
        state, backup = terminal.folder / ".terret/ledger", tmp_path / "ledger.db"
        [first] = terminal.json("ledger", "log")["entries"]
        assert not (state / "ledger.db-wal").exists(), "a stopped ledger is one file to back up"
        shutil.copy(state / "ledger.db", backup)

        terminal.run("up", "--detach")
        terminal.run("freeze", "--reason", "Sale week.")
        terminal.run("ledger", "export", tmp_path / "export")
        terminal.run("ledger", "report", tmp_path / "pack", "--since", "2020-01-01")
        key, checkpoint = (f"--{name}={tmp_path / 'export' / name}" for name in ("key", "checkpoint"))
        for arguments in ([key, checkpoint], [tmp_path / "pack", key]):
            found = terminal.json("ledger", "verify", *arguments)
            assert (found["size"], found["anchored"], found["witnessed"]) == (2, True, True)
        terminal.run("ledger", "report", tmp_path / "early", "--until", "2999-01-01")
        assert "2999" not in terminal.run("ledger", "verify", tmp_path / "early").stdout
        assert "operator" in terminal.run("ledger", "show", "entry-0").stdout
        assert terminal.json("ledger", "live")["files"] == first["body"]["files"]

        shutil.copytree(terminal.folder, tmp_path / "clone", ignore=shutil.ignore_patterns(".terret"))
        local = terminal.local
        deployed = {"TERRET_URL": local["urls"]["ledger"], "TERRET_TOKEN": local["tokens"]["auditor"]}
        assert Terminal(tmp_path / "clone").json("ledger", "verify", **deployed)["size"] == 2
        terminal.run("down")

        with closing(sqlite3.connect(state / "ledger.db", isolation_level=None)) as database:
            database.executescript("""
                DROP TRIGGER only_erasure;
                UPDATE entries SET body = replace(body, 'retries = 0', 'retries = 9');
            """)
        terminal.run("up", "--detach")
        assert terminal.json("ledger", "verify", status=1)["entry"] == 0
        assert terminal.json("ledger", "live")["files"] == first["body"]["files"]
        terminal.run("down")

        shutil.copy(backup, state / "ledger.db")
        terminal.run("up", "--detach")
        assert "lost" in terminal.run("ledger", "exceptions", status=1).stdout
        assert terminal.json("ledger", "log", "--type", "freeze")["entries"][0]["index"] == 2
        assert terminal.json("ledger", "verify", key)["epochs"] == [1]
