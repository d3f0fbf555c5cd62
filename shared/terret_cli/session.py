"""A command's way to the services: a deployment, a running embedded stack, or one started for the command."""

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.errors import Invalid, TerretError, Unavailable, from_response
from terret.projects import enclosing
from terret_cli.render.console import err, show

if TYPE_CHECKING:
    import httpx

    from terret_cli.project.config import Project

NO_PROJECT = "There is no terret.toml here or above. Run `terret init DIR`, or set TERRET_URL."
SERVICES = ("proposer", "gate", "ledger", "preferences")
SILENT_S = 5
"""How long a service may take before the command says what it waits for."""


class Session:
    """Paths begin with the service's name, and `{agent}` in them stands for the agent."""

    def __init__(
        self, local: Mapping[str, Any], token: str | None, project: "Project | None", agent: str | None
    ) -> None:
        import httpx

        self.local, self.urls, self.project, self._token = local, local["urls"], project, token
        self.applied: dict[str, Any] = {}
        """What the gate answered, if the command asked for the project to be applied."""
        self.project_fault: TerretError | None = None
        """Why the project could not be read or applied, for a command that went on without it."""
        self._agent = agent or (project.agent if project else None)
        self.patience_s = 30
        """How long to wait for a service that is restarting, or for an effect to be recorded."""
        self.timeout_s: float = 600
        """How long a service may stay silent about one request."""
        self.is_remote = "pids" not in local
        # Plain HTTP on loopback needs no proxy and no certificates.
        self._http = httpx.Client(trust_env=self.is_remote, verify=self.is_remote)

    @property
    def agent(self) -> str:
        from terret.model import AGENT_PATTERN

        if not self._agent:
            raise Invalid("Which agent? Run this in a project folder, or give --agent.")
        if not re.fullmatch(AGENT_PATTERN, self._agent):
            raise Invalid(f"{self._agent!r} is not an agent's name: use letters, digits, - and _.")
        return self._agent

    def get(self, role: str, path: str, **params: Any) -> Any:
        return self.call(role, "GET", path, params={k: v for k, v in params.items() if v is not None})

    def post(self, role: str, path: str, body: Any = None) -> Any:
        return self.call(role, "POST", path, json=body)

    def call(self, role: str, method: str, path: str, **options: Any) -> Any:
        with self.stream(role, method, path, **options) as response:
            return response.json() if response.read() else None

    @contextmanager
    def stream(self, role: str, method: str, path: str, **options: Any) -> Iterator["httpx.Response"]:
        """A successful response whose body is still to be read. `role` picks the token, unless one is set."""
        import httpx

        service = path.split("/")[1]
        url = self.urls[service] + (path.replace("{agent}", self.agent) if "{agent}" in path else path)
        token = self._token or self.local["tokens"].get(role)
        if not token or not (token.isascii() and token.isprintable()):
            raise Invalid(f"Set TERRET_TOKEN to a token with the role {role}.")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        timeout = httpx.Timeout(self.timeout_s, connect=min(self.timeout_s, 10))
        try:
            request = self._http.build_request(method, url, headers=headers, timeout=timeout, **options)
            with _announced_if_slow(f"Waiting for the {service} at {self.urls[service]} to answer…"):
                response = self._send(request)
            with closing(response):
                if response.status_code >= 300:
                    raise from_response(response)
                yield response
        except httpx.ReadTimeout:
            raise Unavailable(
                f"The {service} at {self.urls[service]} did not answer in {self.timeout_s:g} s."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The {service} cannot be reached at {self.urls[service]}: {error}") from None

    def settle(self, role: str, owner: str, *readers: str) -> None:
        """Wait until each reader has taken in all that `owner` has logged for it."""
        logged, deadline = self.get(role, f"/{owner}/v1/feeds")["logged"], time.monotonic() + self.patience_s
        for reader in readers:
            behind = f"The {owner} has stored this, but the {reader} has yet to take it in."
            with _announced_if_slow(f"{behind} Waiting…"):
                while self.get(role, f"/{reader}/v1/feeds")["received"].get(owner, 0) < logged[reader]:
                    if time.monotonic() > deadline:
                        raise Unavailable(behind)
                    time.sleep(0.01)

    def close(self) -> None:
        self._http.close()

    def _send(self, request: "httpx.Request") -> "httpx.Response":
        """Send again only what was never sent, or only reads."""
        import httpx

        safe = httpx.TransportError if request.method == "GET" else httpx.ConnectError
        deadline = time.monotonic() + min(self.patience_s, 5)
        while True:
            try:
                return self._http.send(request, stream=True)
            except safe:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


@contextmanager
def _announced_if_slow(message: str) -> Iterator[None]:
    timer = threading.Timer(SILENT_S, show, [err, message])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def connect(
    agent: str | None = None,
    folder: Path | None = None,
    *,
    apply: bool = False,
    again: bool = False,
    audit: bool = False,
    embedded: bool = False,
) -> Iterator[Session]:
    """With no stack running, one is started for the duration, and the project is applied to it.

    An `audit` must not add to a ledger, nor wait on a broken one, so it applies only a project that is new.
    Unless `apply` is asked for, a fault in the project is told and kept as the session's `project_fault`.
    """
    url = None if embedded else os.environ.get("TERRET_URL")
    project, fault = _find_project(folder or Path.cwd(), strict=apply)
    if project is None and (apply or not url):
        raise Invalid(NO_PROJECT)
    with ExitStack() as exits:
        if project and not url:
            from terret_cli.embedded.lease import lease

            is_new = not (project.state / "ledger").exists()
            local, fresh = exits.enter_context(lease(project))
            fresh &= is_new or not audit
        else:
            local, fresh = {"urls": dict.fromkeys(SERVICES, str(url).rstrip("/")), "tokens": {}}, False
        token = None if embedded else os.environ.get("TERRET_TOKEN", "").strip()
        session = exits.enter_context(closing(Session(local, token, project, agent)))
        if project and apply:
            session.applied = _apply(session, project, again=again)
        elif project and fresh and not fault:
            fault = _apply_unasked(local, project)
        if fault:
            session.project_fault = fault
            show(err, f"The project has a fault, so what was last applied still holds. {fault}")
        yield session


def _find_project(start: Path, *, strict: bool) -> tuple["Project | None", TerretError | None]:
    """The project around `start`, and the fault in its terret.toml if the last applied one stands in."""
    from terret_cli.project import config as projects

    folder = enclosing(start.absolute())
    if folder is None:
        return None, None
    if strict:
        return projects.load(folder), None
    return projects.load_or_last_applied(folder)


def _apply(session: Session, project: "Project", *, again: bool) -> dict[str, Any]:
    from terret_cli import applying
    from terret_cli.project.config import keep_as_applied

    applied = applying.apply(session, applying.read(project, deployed=session.is_remote), again=again)
    if not session.is_remote:
        keep_as_applied(project)
    return applied


def _apply_unasked(local: Mapping[str, Any], project: "Project") -> TerretError | None:
    """Apply as the operator, whoever's token the command carries, and return the fault if that fails.

    A fault must not stand in the way of a rollback. It is raised only for an agent that is not registered.
    """
    with closing(Session(local, None, project, None)) as operator:
        try:
            _apply(operator, project, again=False)
        except (TerretError, OSError) as error:
            fault = error if isinstance(error, TerretError) else Invalid(str(error))
            if project.agent not in operator.get("operator", "/gate/v1/agents"):
                raise fault from None
            return fault
    return None
