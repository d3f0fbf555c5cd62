"""A command's use of the embedded stack. The first to need it starts it, and the last to leave stops it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from terret.errors import Invalid, Unavailable
from terret_cli.console import err, show
from terret_cli.embedded.local import LocalStack
from terret_cli.embedded.secrets import read_credentials
from terret_cli.project.config import Project
from terret_cli.project.state import StateFolder
from terret_cli.project.variables import variables_from_file
from terret_cli.waiting import wait_until

START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 10


class Lease(NamedTuple):
    """A stack that stays up while the command runs."""

    stack: LocalStack
    started: bool
    """It was started for this command."""


@contextmanager
def lease(project: Project) -> Iterator[Lease]:
    """Use the project's stack for the block, starting it if need be."""
    state = project.state
    state.create()
    try:
        with ExitStack() as using:
            with state.changing.held():
                using.enter_context(state.in_use.held(shared=True))
                is_running = state.running.is_held() and state.local.exists()
                if is_running:
                    _switch_agent(state, project.agent)
                else:
                    _start(project)
                stack = LocalStack.read(state)
            yield Lease(stack, started=not is_running)
    finally:
        with state.changing.held():
            if not (state.detached.exists() or state.in_use.is_held()):
                _stop(state)


def stop(state: StateFolder) -> bool:
    """Stop the stack, whoever uses it. Gives whether there was anything to stop."""
    if not state.folder.is_dir():
        return False
    with state.changing.held():
        return _stop(state)


def _switch_agent(state: StateFolder, agent: str) -> None:
    """Where terret.toml now names another agent, have the supervisor give that one its account and token."""
    stack = LocalStack.read(state)
    if stack.agent != agent:
        os.kill(stack.pids["supervisor"], signal.SIGHUP)
        wait_until(lambda: LocalStack.read(state).agent == agent, STOP_TIMEOUT_S)


def _start(project: Project) -> None:
    state = project.state
    _stop(state)  # one that is on its way out
    read_credentials(state)  # refuses data that has lost its secrets
    # -P keeps the project's own modules from shadowing Terret's.
    command = [sys.executable, "-P", "-m", "terret_cli.embedded.supervisor", str(project.folder)]
    environment = {name: value for name, value in os.environ.items() if name != "TERRET_TOKEN"}
    environment |= _variables_from_file(project)
    with state.log.open("w") as log:
        supervisor = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    state.running.path.write_text(str(supervisor.pid))
    try:
        wait_until(lambda: state.local.exists() or supervisor.poll() is not None, START_TIMEOUT_S)
    finally:
        is_ready = state.local.exists()
        if not is_ready:
            supervisor.terminate()
            supervisor.wait()
    if not is_ready:
        logged = state.log.read_text().strip().splitlines()
        cause = logged[-1] if logged else f"It was not ready in {START_TIMEOUT_S} s."
        raise Unavailable(f"The embedded stack did not start. {cause}")


def _variables_from_file(project: Project) -> dict[str, str]:
    try:
        return variables_from_file(project)
    except (Invalid, OSError) as fault:  # a rollback needs none of them
        show(err, f"Going on without .env. {fault}")
        return {}


def _stop(state: StateFolder) -> bool:
    was_running = state.running.is_held()
    if was_running:
        _end_supervisor(state)
    state.local.unlink(missing_ok=True)
    state.detached.unlink(missing_ok=True)
    return was_running


def _end_supervisor(state: StateFolder) -> None:
    """Ask the supervisor to stop, and kill its whole process group if it does not."""

    def has_ended() -> bool:
        return not state.running.is_held()

    # The id is safe to signal: it leads the process group of those that hold the lock.
    pid = int(state.running.path.read_text())
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    if not wait_until(has_ended, STOP_TIMEOUT_S):
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        wait_until(has_ended, STOP_TIMEOUT_S)
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
