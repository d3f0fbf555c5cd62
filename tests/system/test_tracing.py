"""One trace follows a proposal across all four services, as an OTLP collector sees it."""

import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from terret.services import SERVICES
from tests.support.servers import wait_for

USER = "private-user"


class Collect(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collect) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def services_by_trace(bodies):
    traces = defaultdict(set)
    for body in bodies:
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            name = next(
                one.value.string_value for one in batch.resource.attributes if one.key == "service.name"
            )
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                traces[span.trace_id].add(name.removeprefix("terret-"))
    return traces.values()


@pytest.mark.long
def test_a_preference_that_many_share_is_one_trace_to_the_ledger(terminal, collector):
    terminal.edit(
        "terret.toml",
        'file = "settings.toml"\nkey = "cache_minutes"\nchoices = [0, 1, 60]',
        'file = "reply.md"',
    )
    terminal.edit("terret.toml", "choices = [0, 1, 3]", "choices = [0, 1]")
    terminal.run("up", "--detach", OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{collector.server_port}")
    preferences, proposer = terminal.http("preferences", "agent"), terminal.http("proposer", "author")
    for number in range(20):
        path = f"/v1/agents/support/users/{USER}-{number}/preferences"
        preferences.post(path, json={"aspect": "emoji", "value": "none"}).raise_for_status()
    wait_for(lambda: proposer.get("/v1/feeds").json()["received"]["preferences"])

    offered = [one for one in terminal.json("improve")["proposals"] if one["claim"] == "no-worse"]
    terminal.run("down")

    assert any(one["decision"] != "dropped" for one in offered)
    assert any(set(SERVICES) <= services for services in services_by_trace(collector.bodies))
    assert not any(
        secret in body for body in collector.bodies for secret in (USER.encode(), b"Where is order")
    )
