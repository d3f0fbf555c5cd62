"""Starts the embedded stack, starts again whatever dies, and leaves nothing behind.

It imports the libraries once and forks, which is what makes the stack quick to start and small. A fork copies
memory, so the supervisor itself never reads a secret: each child reads what it needs.
"""

import gc
import multiprocessing
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

from terret.errors import TerretError, Unavailable
from terret.services import SERVICES
from terret_cli.embedded.processes import EXIT_REFUSED, HANDLED_SIGNALS, StackJobs, run_child
from terret_cli.project.state import StateFolder
from terret_runtime.messaging.topology import JOBS

FORK = multiprocessing.get_context("fork")
GRACE_S = 5
"""How long a process has to stop before it is killed."""
CHECK_EVERY_S = 2


class Supervisor:
    """The parent of the NATS server, the services and their workers."""

    def __init__(self, project_folder: Path) -> None:
        self._state = StateFolder(project_folder)
        self._jobs = StackJobs(project_folder)
        self._job_by_name: dict[str, Callable[[], None]] = {
            "nats": self._jobs.run_nats,
            **{name: partial(self._jobs.run_service, name) for name in SERVICES},
            **{f"{name}-worker": partial(self._jobs.run_worker, name) for name in JOBS},
        }
        self._processes: dict[str, BaseProcess] = {}
        self._signal_reader, self._signal_writer = socket.socketpair()

    def run(self) -> None:
        """Run the stack until it is told to stop, or no command needs it."""
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        for number in HANDLED_SIGNALS:
            signal.signal(number, lambda *_: None)
        self._state.running.hold_until_exit()  # `terret down` takes its release to mean that all have ended
        try:
            self._start()
            self._watch()
        finally:
            self._state.local.unlink(missing_ok=True)
            self._stop([name for name in self._processes if name != "nats"])
            self._stop(list(self._processes))

    def _start(self) -> None:
        self._run_step(self._jobs.write_configuration)
        self._launch("nats")
        self._run_step(self._jobs.provision_streams)
        for name in SERVICES:
            self._launch(name)
        self._run_step(self._jobs.wait_for_services)
        for name in JOBS:  # their tables are there now
            self._launch(f"{name}-worker")
        self._write_local_file()

    def _watch(self) -> None:
        while self._state.detached.exists() or self._state.in_use.is_held():
            received = self._receive_signals()
            if received & {signal.SIGTERM, signal.SIGINT}:
                return
            for name in self._dead():
                if self._processes[name].exitcode == EXIT_REFUSED:  # starting it again would end the same way
                    raise self._failure(name)
                self._restart(name)
            if signal.SIGHUP in received:
                self._add_agent()

    def _receive_signals(self) -> set[int]:
        readable, _, _ = select.select([self._signal_reader], [], [], CHECK_EVERY_S)
        return set(self._signal_reader.recv(256)) if readable else set()

    def _add_agent(self) -> None:
        """Give the agent that the project now names its account and token."""
        with suppress(Unavailable):
            self._run_step(self._jobs.write_configuration)
            for _ in range(2):  # NATS 2.9 wires a new account's imports only at its second reload
                os.kill(self._pids()["nats"], signal.SIGHUP)
                time.sleep(0.3)
            self._write_local_file()

    def _dead(self) -> list[str]:
        return [name for name, process in self._processes.items() if not process.is_alive()]

    def _restart(self, name: str) -> None:
        print(f"{name} ended with status {self._processes[name].exitcode}, and starts again.", flush=True)
        time.sleep(0.5)  # one that dies at once must not take the machine
        self._launch(name)
        with suppress(Unavailable):
            if name == "nats":  # its store may be gone
                self._run_step(self._jobs.provision_streams)
            self._write_local_file()

    def _write_local_file(self) -> None:
        self._run_step(partial(self._jobs.write_local_file, self._pids()))

    def _pids(self) -> dict[str, int]:
        children = {name: process.pid or 0 for name, process in self._processes.items()}
        return {"supervisor": os.getpid(), **children}

    def _launch(self, name: str) -> None:
        process = FORK.Process(target=run_child, args=(self._job_by_name[name], self._log(name)))
        process.start()
        self._processes[name] = process

    def _log(self, name: str) -> Path:
        return self._state.folder / name.removesuffix("-worker") / f"{name}.log"

    def _run_step(self, job: Callable[[], None]) -> None:
        """Do one thing in a child. It fails if a part of the stack dies meanwhile."""
        dead_before = self._dead() if self._state.local.exists() else []
        step = FORK.Process(target=run_child, args=(job, None))
        step.start()
        while step.is_alive():
            step.join(0.05)
            died = [name for name in self._dead() if name not in dead_before]
            if died:
                step.kill()
                raise self._failure(died[0])
        if step.exitcode == EXIT_REFUSED:
            raise Unavailable(_last_line(self._state.log))
        if step.exitcode:
            raise Unavailable(f"See {self._state.log}.")

    def _failure(self, name: str) -> Unavailable:
        if self._processes[name].exitcode == EXIT_REFUSED:
            return Unavailable(f"The {name} service refuses to start. {_last_line(self._log(name))}")
        return Unavailable(f"{name} ended. See {self._log(name)}.")

    def _stop(self, names: list[str]) -> None:
        processes = [self._processes.pop(name) for name in names]
        deadline = time.monotonic() + GRACE_S
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()


def _last_line(log: Path) -> str:
    lines = log.read_text(errors="replace").rstrip().split("\n")
    return lines[-1]


if __name__ == "__main__":
    os.umask(0o077)
    gc.freeze()  # or the collector would touch, and so copy, every page that the children share
    try:
        Supervisor(Path(sys.argv[1])).run()
    except TerretError as error:
        sys.exit(str(error))
