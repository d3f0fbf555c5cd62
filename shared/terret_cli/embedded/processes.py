"""What each process that the supervisor forks does."""

import asyncio
import json
import math
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import aiosqlite  # noqa: F401  (imported here once, for all the children)

from terret.errors import Invalid, Unavailable
from terret.files import write_atomically
from terret.services import SERVICES
from terret_cli.embedded import broker
from terret_cli.embedded.local import LocalStack
from terret_cli.embedded.secrets import read_credentials
from terret_cli.project.config import Project, load_or_last_applied
from terret_cli.project.state import StateFolder
from terret_cli.waiting import wait_until
from terret_runtime import host
from terret_runtime.messaging.accounts import agent_user, provisioner
from terret_runtime.messaging.provision import provision
from terret_runtime.service import find_service
from terret_trials.queue.worker import work
from terret_trials.sandbox import landlock
from terret_trials.sandbox.paths import SandboxPaths

LOOPBACK = "127.0.0.1"
HANDLED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)
"""Those that the supervisor handles, and its children must not inherit."""
EXIT_REFUSED = 78
"""The exit status of a child that a person must help. The last line of its log says how."""


def run_child(job: Callable[[], None], log: Path | None) -> None:
    """Run a job in a process that was just forked, with its output in `log` or else the supervisor's."""
    signal.set_wakeup_fd(-1)
    for number in HANDLED_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    landlock.die_with_parent(signal.SIGTERM)  # even if the supervisor is killed outright
    if log:
        with log.open("a") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())
    try:
        job()
    except Invalid as refusal:
        print(" ".join(str(refusal).splitlines()), file=sys.stderr, flush=True)
        sys.exit(EXIT_REFUSED)


class StackJobs:
    """The stack's long-lived processes and its set-up steps. Each method runs in a child of its own."""

    def __init__(self, project_folder: Path) -> None:
        self._project_folder = project_folder
        self._state = StateFolder(project_folder)
        self._project_at_start = self._load_project()
        self._nats_server = broker.find()
        self._nats_config = self._state.folder / "nats" / "nats.conf"
        # The supervisor keeps these open, so a request waits while a service starts again.
        self._listeners = {name: socket.create_server((LOOPBACK, 0), backlog=1024) for name in SERVICES}
        self._ports = {name: _port_of(listener) for name, listener in self._listeners.items()}
        with socket.create_server((LOOPBACK, 0)) as spare:
            self._ports["nats"] = _port_of(spare)
        for name in self._ports:
            (self._state.folder / name).mkdir(exist_ok=True)

    def write_configuration(self) -> None:
        """Make the secrets that are missing, and write them and the NATS server's configuration."""
        credentials = read_credentials(self._state).complete([self._load_project().agent])
        write_atomically(
            self._state.credentials, credentials.model_dump_json(indent=2).encode(), private=True
        )
        text = broker.configuration(
            self._nats_server,
            self._ports["nats"],
            self._nats_config.parent,
            credentials.nats,
            credentials.agents,
        )
        write_atomically(self._nats_config, text.encode(), private=True)

    def run_nats(self) -> None:
        """Become the NATS server."""
        os.execv(self._nats_server, ["nats-server", "--config", str(self._nats_config)])

    def provision_streams(self) -> None:
        """Set up every service's streams, once NATS listens. The supervisor ends this if NATS dies."""
        wait_until(self._is_nats_listening, math.inf)
        passwords = read_credentials(self._state).nats
        for name in SERVICES:
            asyncio.run(provision(name, self._nats_url(), passwords[provisioner(name)]))

    def run_service(self, name: str) -> None:
        """Serve one service."""
        listener = self._listeners.pop(name)
        self._enter_environment(name)
        host.serve(find_service(name), listener)

    def run_worker(self, name: str) -> None:
        """Take one service's runs from its queue."""
        self._enter_environment(name)
        host.assist(name, work)

    def wait_for_services(self) -> None:
        """Wait until every service is ready."""
        for name in SERVICES:
            connection = HTTPConnection(LOOPBACK, self._ports[name], timeout=60)
            connection.request("GET", f"/{name}/readyz")
            if connection.getresponse().status != 200:
                raise Unavailable(f"The {name} is not ready.")

    def write_local_file(self, pids: dict[str, int]) -> None:
        """Write local.json, which tells commands that the stack is ready."""
        credentials = read_credentials(self._state)
        agent = self._load_project().agent
        user = agent_user(agent)
        stack = LocalStack(
            agent=agent,
            urls=self._service_urls(),
            pids=pids,
            nats=self._nats_url(f"{user}:{credentials.nats[user]}@"),
            tokens=credentials.tokens,
            protection=landlock.protection(),
        )
        stack.write(self._state)

    def _enter_environment(self, service: str) -> None:
        """Take on one service's folder, settings and confinement, and drop the others' sockets."""
        for listener in self._listeners.values():
            listener.close()
        folder = self._state.folder / service
        os.chdir(folder)
        os.environ.update(
            read_credentials(self._state).environment(service),
            TERRET_DATA_DIR=str(folder),
            TERRET_DATABASE_URL=f"sqlite:///{self._state.database(service).name}",
            TERRET_TOKENS_FILE=str(self._state.tokens),
            TERRET_RECORD_TOKENS="false",
            TERRET_OPEN_SCHEMA="true",  # on loopback alone
            TERRET_PUBLIC_URLS=json.dumps(self._service_urls()),
            TERRET_NATS_URL=self._nats_url(),
        )
        paths = SandboxPaths.of(self._project_folder, Path(self._project_at_start.suites.heldout))
        os.environ.update(paths.variables())
        landlock.shield()
        if service == "proposer":
            self._confine_proposer(folder, paths)

    def _confine_proposer(self, folder: Path, paths: SandboxPaths) -> None:
        scratch = folder / "tmp"
        scratch.mkdir(exist_ok=True)
        os.environ["TMPDIR"] = str(scratch)
        tempfile.tempdir = str(scratch)
        project = self._project_at_start
        boundary = paths.for_proposer(folder, project.runner, project.proposer.reads)
        # The tokens' hashes, by which it knows its callers. The file is replaced whenever one is added.
        replace(boundary, reads=(*boundary.reads, self._state.tokens.parent)).enter()

    def _load_project(self) -> Project:
        project, _ = load_or_last_applied(self._project_folder)
        return project

    def _service_urls(self) -> dict[str, str]:
        return {name: f"http://{LOOPBACK}:{self._ports[name]}" for name in SERVICES}

    def _nats_url(self, login: str = "") -> str:
        return f"nats://{login}{LOOPBACK}:{self._ports['nats']}"

    def _is_nats_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self._ports["nats"])) == 0


def _port_of(listener: socket.socket) -> int:
    _, port = listener.getsockname()
    return int(port)
