"""A command's way to the services: a deployment, a running embedded stack, or one started for the command."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terret.errors import Invalid, TerretError, Unavailable, from_response

if TYPE_CHECKING:
    import httpx

    from terret_cli.project import Project

NO_PROJECT = "There is no terret.toml here or above. Run `terret init DIR`, or set TERRET_URL."
SERVICES = ("proposer", "gate", "ledger", "preferences")


class Session:
    """Paths begin with the service's name, and `{agent}` in them stands for the agent."""

    def __init__(
        self, local: Mapping[str, Any], token: str | None, project: "Project | None", agent: str | None
    ) -> None:
        import httpx

        self.local, self.urls, self.project, self._token = local, local["urls"], project, token
        self.applied: dict[str, Any] = {}
        """What the gate answered, if the project was applied."""
        self.project_fault: TerretError | None = None
        """Why the project could not be read or applied, for a command that went on without it."""
        self._agent = agent or (project.agent if project else None)
        self.patience_s = 30
        """How long to wait for a service that is restarting, or for an effect to be recorded."""
        self._remote = "pids" not in local
        # Plain HTTP on loopback needs no proxy and no certificates.
        self._http = httpx.Client(
            timeout=httpx.Timeout(600, connect=10), trust_env=self._remote, verify=self._remote
        )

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
        try:
            with closing(
                self._send(self._http.build_request(method, url, headers=headers, **options))
            ) as response:
                if response.status_code >= 300:
                    raise from_response(response)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The {service} cannot be reached at {self.urls[service]}: {error}") from None

    def settle(self, role: str, owner: str, *readers: str) -> None:
        """Wait until each reader has taken in all that `owner` has logged for it."""
        logged, deadline = self.get(role, f"/{owner}/v1/feeds")["logged"], time.monotonic() + self.patience_s
        for reader in readers:
            while self.get(role, f"/{reader}/v1/feeds")["received"].get(owner, 0) < logged[reader]:
                if time.monotonic() > deadline:
                    raise Unavailable(f"The {owner} has stored this, but the {reader} has yet to take it in.")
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
    """
    from terret_cli import project as projects

    project = projects.find(folder or Path.cwd())
    url = None if embedded else os.environ.get("TERRET_URL")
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
        if project and (apply or fresh):
            from terret_cli import applying

            # Applying unasked is the operator's doing, whoever's token the command itself carries.
            operator = session if apply else exits.enter_context(closing(Session(local, None, project, None)))
            session.applied = applying.apply(
                operator, applying.read(project, deployed=bool(url)), again=again
            )
        yield session
