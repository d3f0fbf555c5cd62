"""A command's use of the embedded stack. The first to need it starts it, and the last to leave stops it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from terret.errors import Unavailable
from terret_cli.embedded.secrets import read_credentials
from terret_cli.project.config import Project
from terret_cli.project.state import StateFolder

START_S, STOP_S = 120, 10


class Stack(NamedTuple):
    local: dict[str, Any]
    """The contents of local.json."""
    fresh: bool
    """It was started for this command."""


@contextmanager
def lease(project: Project) -> Iterator[Stack]:
    state = StateFolder(project.state)
    state.create()
    try:
        with ExitStack() as using:
            with state.changing.held():
                using.enter_context(state.in_use.held(shared=True))
                if fresh := not (state.running.is_held() and state.local.exists()):
                    _start(state, project)
                elif _local(state)["agent"] != project.agent:
                    os.kill(_local(state)["pids"]["supervisor"], signal.SIGHUP)
                    _wait(lambda: _local(state)["agent"] == project.agent, STOP_S)
                stack = Stack(_local(state), fresh)
            yield stack
    finally:
        with state.changing.held():
            if not (state.detached.exists() or state.in_use.is_held()):
                _stop(state)


def stop(state: StateFolder) -> bool:
    """Whether there was anything to stop."""
    if not state.folder.is_dir():
        return False
    with state.changing.held():
        return _stop(state)


def _start(state: StateFolder, project: Project) -> None:
    _stop(state)  # one that is on its way out
    read_credentials(state)  # refuses data that has lost its secrets
    # -P keeps the project's own modules from shadowing Terret's.
    command = [sys.executable, "-P", "-m", "terret_cli.embedded.supervisor", str(project.folder)]
    environment = {name: value for name, value in os.environ.items() if name != "TERRET_TOKEN"}
    with state.log.open("w") as log:
        supervisor = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    state.running.path.write_text(str(supervisor.pid))
    try:
        _wait(lambda: state.local.exists() or supervisor.poll() is not None, START_S)
    finally:
        if not (ready := state.local.exists()):
            supervisor.terminate()
            supervisor.wait()
    if not ready:
        cause = state.log.read_text().strip().splitlines() or [f"It was not ready in {START_S} s."]
        raise Unavailable(f"The embedded stack did not start. {cause[-1]}")


def _stop(state: StateFolder) -> bool:
    if running := state.running.is_held():
        # The id is safe to signal: it leads the process group of those that hold the lock.
        supervisor = int(state.running.path.read_text())
        for send, number in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL)):
            with suppress(ProcessLookupError):
                send(supervisor, number)
            if _wait(lambda: not state.running.is_held(), STOP_S):
                break
        with suppress(ChildProcessError):
            os.waitpid(supervisor, 0)
    state.local.unlink(missing_ok=True)
    state.detached.unlink(missing_ok=True)
    return running


def _local(state: StateFolder) -> dict[str, Any]:
    local: dict[str, Any] = json.loads(state.local.read_text())
    return local


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return holds
