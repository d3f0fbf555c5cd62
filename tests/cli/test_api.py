"""The typed API against a service of another version."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from terret.errors import Unavailable
from terret_cli.api import Api
from terret_cli.api.transport import Transport
from terret_cli.commands.base import fields

LIVE = {"digest": "a" * 64, "files": {"prompt.md": "Answer."}, "since": "2027-01-01", "entry": 3}


@contextmanager
def ledger_that_answers(reply):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        urls = {"ledger": f"http://127.0.0.1:{server.server_port}"}
        with closing(Transport(urls, {}, token="secret", agent="support", is_remote=False)) as transport:
            yield Api(transport).ledger


def test_a_newer_services_fields_are_passed_over_and_no_default_is_added():
    with ledger_that_answers(LIVE | {"region": "north"}) as ledger:
        assert fields(ledger.live()) == LIVE


def test_a_reply_that_does_not_fit_names_the_service_and_the_field():
    with ledger_that_answers({"digest": "a"}) as ledger, pytest.raises(Unavailable, match=r"ledger.*files"):
        ledger.live()
