"""What each child of the supervisor does."""

import asyncio
import json
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import aiosqlite  # noqa: F401  (imported here once, for all the children)

from terret.errors import Invalid, Unavailable
from terret.services import SERVICES
from terret_cli.credentials import Credentials, write_private
from terret_cli.embedded import broker
from terret_cli.embedded.secrets import read_credentials
from terret_cli.project import config as projects
from terret_cli.project.state import StateFolder
from terret_runtime import host
from terret_runtime.messaging.accounts import agent_user, provisioner
from terret_runtime.messaging.provision import provision
from terret_runtime.service import find_service
from terret_trials.queue.worker import work
from terret_trials.sandbox import landlock as confine
from terret_trials.sandbox.paths import SandboxPaths

LOOPBACK = "127.0.0.1"
REFUSED = 78
"""The exit status of a child that a person must help. The last line of its log says how."""


def become_child(job: Callable[[], None], log: Path | None) -> None:
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    confine.die_with_parent(signal.SIGTERM)  # even if the supervisor is killed outright
    if log:
        with log.open("a") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
    try:
        job()
    except Invalid as refusal:
        print(" ".join(str(refusal).splitlines()), file=sys.stderr, flush=True)
        sys.exit(REFUSED)


class Children:
    def __init__(self, project: Path, state: StateFolder) -> None:
        self._project, self._state = project, state
        self._config = self._load_project()
        self._server = broker.find()
        self._configuration = state.folder / "nats" / "nats.conf"
        # The supervisor keeps these open, so a request waits while a service starts again.
        self._listeners = {name: socket.create_server((LOOPBACK, 0), backlog=1024) for name in SERVICES}
        with socket.create_server((LOOPBACK, 0)) as spare:
            self._ports = {
                name: one.getsockname()[1] for name, one in {**self._listeners, "nats": spare}.items()
            }
        for name in self._ports:
            (state.folder / name).mkdir(exist_ok=True)

    def configure(self) -> None:
        credentials = self._credentials().complete([self._load_project().agent])
        write_private(self._state.credentials, credentials.model_dump_json(indent=2))
        store, port = self._configuration.parent, self._ports["nats"]
        text = broker.configuration(self._server, port, store, credentials.nats, credentials.agents)
        write_private(self._configuration, text)

    def broker(self) -> None:
        os.execv(self._server, ["nats-server", "--config", str(self._configuration)])

    def provision(self) -> None:
        while not self._is_listening("nats"):
            time.sleep(0.01)
        for name in SERVICES:
            asyncio.run(
                provision(name, self._url("nats", "nats"), self._credentials().nats[provisioner(name)])
            )

    def service(self, name: str) -> None:
        listener = self._listeners.pop(name)
        self._become(name)
        host.serve(find_service(name), listener)

    def worker(self, name: str) -> None:
        self._become(name)
        host.assist(name, work)

    def await_services(self) -> None:
        for name in SERVICES:
            connection = HTTPConnection(LOOPBACK, self._ports[name], timeout=60)
            connection.request("GET", f"/{name}/readyz")
            if connection.getresponse().status != 200:
                raise Unavailable(f"The {name} is not ready.")

    def announce(self, pids: dict[str, int]) -> None:
        credentials, agent = self._credentials(), self._load_project().agent
        user = agent_user(agent)
        local = {
            "agent": agent,
            "urls": {name: self._url("http", name) for name in SERVICES},
            "pids": pids,
            "nats": self._url("nats", "nats").replace("//", f"//{user}:{credentials.nats[user]}@"),
            "tokens": credentials.tokens,
            "protection": confine.protection(),
        }
        write_private(self._state.local, json.dumps(local, indent=2))

    def _become(self, name: str) -> None:
        for listener in self._listeners.values():
            listener.close()
        os.chdir(folder := self._state.folder / name)
        os.environ.update(
            self._credentials().environment(name),
            TERRET_DATA_DIR=str(folder),
            TERRET_DATABASE_URL=f"sqlite:///{self._state.database(name).name}",
            TERRET_TOKENS_FILE=str(self._state.tokens),
            TERRET_OPEN_SCHEMA="true",  # on loopback alone
            TERRET_PUBLIC_URLS=json.dumps({one: self._url("http", one) for one in SERVICES}),
            TERRET_NATS_URL=self._url("nats", "nats"),
        )
        site = SandboxPaths.of(self._project, Path(self._config.suites.heldout))
        os.environ.update(site.variables())
        confine.shield()
        if name == "proposer":
            (folder / "tmp").mkdir(exist_ok=True)
            os.environ["TMPDIR"] = tempfile.tempdir = str(folder / "tmp")
            boundary = site.for_proposer(folder, self._config.runner)
            # The tokens' hashes, by which it knows its callers. The file is replaced whenever one is added.
            replace(boundary, reads=(*boundary.reads, self._state.tokens.parent)).enter()

    def _load_project(self) -> projects.Project:
        project, _ = projects.load_or_last_applied(self._project)
        return project

    def _credentials(self) -> Credentials:
        return read_credentials(self._state)

    def _url(self, scheme: str, name: str) -> str:
        return f"{scheme}://{LOOPBACK}:{self._ports[name]}"

    def _is_listening(self, name: str) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self._ports[name])) == 0
