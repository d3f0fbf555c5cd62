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
from terret_cli.embedded.processes import REFUSED, Children, become_child
from terret_cli.project.state import StateFolder
from terret_runtime.messaging.topology import JOBS

fork = multiprocessing.get_context("fork")
GRACE_S = 5


class Supervisor:
    def __init__(self, project: Path) -> None:
        self.state = StateFolder(project / ".terret")
        self.children = children = Children(project, self.state)
        self.parts: dict[str, Callable[[], None]] = {
            "nats": children.broker,
            **{name: partial(children.service, name) for name in SERVICES},
            **{f"{name}-worker": partial(children.worker, name) for name in JOBS},
        }
        self.processes: dict[str, BaseProcess] = {}
        self.signals, self._wakeup = socket.socketpair()

    def run(self) -> None:
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        with self.state.running.held():
            try:
                self._start()
                self._watch()
            finally:
                self.state.local.unlink(missing_ok=True)
                self._end([name for name in self.processes if name != "nats"])
                self._end(list(self.processes))

    def _start(self) -> None:
        self._step(self.children.configure)
        self._launch("nats")
        self._step(self.children.provision)
        for name in SERVICES:
            self._launch(name)
        self._step(self.children.await_services)
        for name in JOBS:  # their tables are there now
            self._launch(f"{name}-worker")
        self._announce()

    def _watch(self) -> None:
        while self.state.detached.exists() or self.state.in_use.is_held():
            received = set(self.signals.recv(256) if select.select([self.signals], [], [], 2)[0] else b"")
            if received & {signal.SIGTERM, signal.SIGINT}:
                return
            for name in self._dead():
                if self.processes[name].exitcode == REFUSED:  # starting it again would end the same way
                    raise self._failure(name)
                self._restart(name)
            if signal.SIGHUP in received:  # the project names another agent
                with suppress(Unavailable):
                    self._step(self.children.configure)
                    for _ in range(2):  # NATS 2.9 wires a new account's imports only at its second reload
                        os.kill(self._pids()["nats"], signal.SIGHUP)
                        time.sleep(0.3)
                    self._announce()

    def _dead(self) -> list[str]:
        return [name for name, process in self.processes.items() if not process.is_alive()]

    def _restart(self, name: str) -> None:
        print(f"{name} ended with status {self.processes[name].exitcode}, and starts again.", flush=True)
        time.sleep(0.5)  # one that dies at once must not take the machine
        self._launch(name)
        with suppress(Unavailable):
            if name == "nats":  # its store may be gone
                self._step(self.children.provision)
            self._announce()

    def _announce(self) -> None:
        self._step(partial(self.children.announce, self._pids()))

    def _pids(self) -> dict[str, int]:
        return {"supervisor": os.getpid()} | {name: one.pid or 0 for name, one in self.processes.items()}

    def _launch(self, name: str) -> None:
        self.processes[name] = fork.Process(target=become_child, args=(self.parts[name], self._log(name)))
        self.processes[name].start()

    def _log(self, name: str) -> Path:
        return self.state.folder / name.removesuffix("-worker") / f"{name}.log"

    def _step(self, work: Callable[[], None]) -> None:
        """Do one thing in a child. It fails if a part of the stack dies meanwhile."""
        already = self._dead() if self.state.local.exists() else []
        (step := fork.Process(target=become_child, args=(work, None))).start()
        while step.is_alive():
            step.join(0.05)
            if name := next((name for name in self._dead() if name not in already), None):
                step.kill()
                raise self._failure(name)
        if step.exitcode == REFUSED:
            raise Unavailable(_last_line(self.state.log))
        if step.exitcode:
            raise Unavailable(f"See {self.state.log}.")

    def _failure(self, name: str) -> Unavailable:
        if self.processes[name].exitcode == REFUSED:
            return Unavailable(f"The {name} service refuses to start. {_last_line(self._log(name))}")
        return Unavailable(f"{name} ended. See {self._log(name)}.")

    def _end(self, names: list[str]) -> None:
        processes, deadline = [self.processes.pop(name) for name in names], time.monotonic() + GRACE_S
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()


def _last_line(log: Path) -> str:
    return log.read_text(errors="replace").rstrip().rpartition("\n")[2]


if __name__ == "__main__":
    os.umask(0o077)
    gc.freeze()  # or the collector would touch, and so copy, every page that the children share
    try:
        Supervisor(Path(sys.argv[1])).run()
    except TerretError as error:
        sys.exit(str(error))
