"""One embedded stack with many agents, and the simulated provider that their runs call."""

import json
import shutil
import socketserver
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

from tests.mishaps.mishaps import TRUE_SCORES, Call, Project
from tests.support.terminal import Terminal

LONGEST_OUTAGE_S = 2
PROJECT = """
agent = "{agent}"

[[editable]]
file = "settings.json"
key = "edit"
choices = {edits}

[suites]
dev = "dev.jsonl"
heldout = "heldout.jsonl"

[proposer]
max_runs = 1500

[gate]
min_gain = 0.15  # with the default, a useless edit takes nine times as many runs to reject

[runner]
python = "agent:run"
concurrency = 2
{runner}
"""


class Provider(socketserver.ThreadingTCPServer):
    """Answers each call as the calling agent's mishap has it."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ProviderCall)
        self.mishaps = {}


class ProviderCall(socketserver.StreamRequestHandler):
    def handle(self):
        line = self.rfile.readline()
        if line:  # a run that is cut off sends nothing
            call = Call(**json.loads(line))
            answer = self.server.mishaps[call.agent].respond(call)
            self.wfile.write(json.dumps(answer).encode() + b"\n")


class Recorder(HTTPServer):
    """Passes a command's requests on to the stack, and keeps the body that each service was PUT.

    Sending those bodies again registers another agent without the cost of starting a command.
    """

    def __init__(self, stack):
        super().__init__(("127.0.0.1", 0), RecordedRequest)
        self.stack = stack
        self.bodies = {}


class RecordedRequest(BaseHTTPRequestHandler):
    def forward(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(content) if content else None
        if self.command == "PUT":
            self.server.bodies[self.path.split("/")[1]] = body
        response = self.server.stack.request("operator", self.command, self.path, body)
        self.send_response(response.status_code)
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PUT = forward  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.applications = {}
        self.applying = threading.Lock()

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self.provider = self.enter_context(serving(Provider()))
            self.http = self.enter_context(httpx.Client(timeout=120, trust_env=False))
            terminal = self.enter_context(self._write_project("first", Project()))
            terminal.run("up", "--detach", TERRET_LONGEST_OUTAGE_S=str(LONGEST_OUTAGE_S))
            self.local = terminal.local
            undo.pop_all()
        return self

    def request(self, role, method, path, body=None):
        url = self.local["urls"][path.split("/")[1]] + path
        # Without keep-alive, no request can meet a connection that the server is just closing.
        headers = {"Authorization": f"Bearer {self.local['tokens'][role]}", "Connection": "close"}
        return self.http.request(method, url, json=body, headers=headers)

    def get(self, role, path):
        return self.request(role, "GET", path).raise_for_status().json()

    def harness(self, agent, edit, prompt):
        port = self.provider.server_address[1]
        settings = {"agent": agent, "edit": edit, "port": port, "style": self.provider.mishaps[agent].style}
        return {"settings.json": json.dumps(settings), "prompt.md": prompt}

    def register(self, agent, mishap):
        self.provider.mishaps[agent] = mishap
        with self.applying:
            if mishap.project not in self.applications:
                self.applications[mishap.project] = self._apply(mishap.project)
        bodies = self.applications[mishap.project]
        application = bodies["gate"] | {"files": self.harness(agent, "baseline", mishap.prompt())}
        self.request("operator", "PUT", f"/gate/v1/agents/{agent}", application).raise_for_status()
        if mishap.needs_a_campaign:
            path = f"/proposer/v1/agents/{agent}"
            self.request("operator", "PUT", path, bodies["proposer"]).raise_for_status()

    def _apply(self, project):
        terminal = self._write_project(f"project-{len(self.applications)}", project)
        with serving(Recorder(self)) as recorder:
            url = f"http://127.0.0.1:{recorder.server_port}"
            terminal.run("apply", TERRET_URL=url, TERRET_TOKEN=self.local["tokens"]["operator"])
        return recorder.bodies

    def _write_project(self, agent, project):
        terminal = Terminal(self.folder / agent)
        settings = PROJECT.format(agent=agent, edits=json.dumps(list(TRUE_SCORES)), runner=project.runner)
        (terminal.folder / "terret.toml").write_text(settings)
        (terminal.folder / "harness").mkdir()
        (terminal.folder / "harness/settings.json").write_text('{"edit": "baseline"}')
        shutil.copy(Path(__file__).with_name("agent.py"), terminal.folder)
        for name in ("dev", "heldout"):
            lines = [json.dumps(case) + "\n" for case in project.suite(name)]
            (terminal.folder / f"{name}.jsonl").write_text("".join(lines))
        return terminal
