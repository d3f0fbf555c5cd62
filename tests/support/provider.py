"""A scripted model provider on loopback, which keeps its own bill.

It speaks OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini, streamed or not:

    def reply(asked):
        return "sunny" if asked.tool_results else Say(tools=[Tool("weather", {"city": "Oslo"})])

    with Provider(reply) as provider:
        os.environ.update(provider.environment)
        ...
        assert provider.bill_usd < 1

Steps are played in order, and the last one repeats. A step is a text, a `Say`, a `Fail`, or a function of
the `Asked` that gives one of those.
"""

import json
import re
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.support.provider_formats import FORMATS

KEY = "the-real-key"
PRICES = {
    "gpt-4o": (2.5, 10),
    "gpt-4o-mini": (0.15, 0.6),
    "claude-haiku-4-5": (1, 5),
    "claude-sonnet-4-5": (3, 15),
    "gemini-2.5-flash": (0.3, 2.5),
}
"""List prices, in dollars for a million input and output tokens. Any other model costs what gpt-4o does."""


@dataclass
class Tool:
    """A call of a tool, in a reply."""

    name: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Say:
    """A reply. Its tokens are a quarter of its bytes, unless they are stated."""

    content: object = ""
    """Text, or a value to send as JSON."""
    finish: str = "stop"
    """Or "length", or "refusal". Any other word is sent as it is."""
    input_tokens: int | None = None
    cached_tokens: int = 0
    """How many of the input tokens came from the provider's cache. The bill gives no discount for them."""
    output_tokens: int | None = None
    """Past the request's limit, the reply is cut off there."""
    tools: list[Tool] = field(default_factory=list)
    delay_s: float = 0
    """The wait before the reply, or before each event of a stream."""
    usage: dict | None = field(default_factory=dict)
    """More fields for the reply's `usage`, or None to leave it out."""
    model: str | None = None
    """The model that the reply names, where that is not the one asked for."""
    events: int | None = None
    """A stream is broken off after this many events."""

    @property
    def text(self):
        return self.content if isinstance(self.content, str) else json.dumps(self.content)


@dataclass
class Fail:
    """An error, which is not billed."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    retry_after_ms: int = 1


@dataclass
class Asked:
    """A request, read in the same way for every protocol."""

    protocol: str
    path: str
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body.get("model") or re.search(r"models/([^:]+)", self.path)[1]

    @property
    def turns(self):
        """Each turn as a role and a text. The roles are system, user, assistant and tool."""
        return FORMATS[self.protocol].turns(self.body)

    @property
    def instructions(self):
        return "\n".join(text for role, text in self.turns if role == "system")

    @property
    def prompt(self):
        """The user's last message."""
        return [text for role, text in self.turns if role == "user"][-1]

    @property
    def tool_results(self):
        return [text for role, text in self.turns if role == "tool"]

    @property
    def settings(self):
        return self.body.get("generationConfig", self.body)

    @property
    def seed(self):
        return self.settings.get("seed")

    @property
    def max_tokens(self):
        names = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens")
        return next((self.settings[name] for name in names if self.settings.get(name)), None)

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path


class Provider(ThreadingHTTPServer):
    """The server. `asked` has every request, `billed` counts the replies, and `bill_usd` is their price."""

    request_queue_size = 128
    usual_tokens = (None, None)
    """The input and output tokens of a reply that states none."""

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = list(script)
        self.asked = []
        self.billed = 0
        self.bill_usd = 0.0
        self.ids = count(1)
        self._lock = threading.Lock()
        self.anthropic_url = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.anthropic_url}/v1"

    @property
    def environment(self):
        """The variables that point each provider's client here."""
        return {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.anthropic_url,
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.anthropic_url,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients may hang up."""

    def step(self, asked):
        """The reply to a request. It is billed now, whether or not the client waits for it."""
        with self._lock:
            self.asked.append(asked)
            step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        step = step(asked) if callable(step) else step
        if isinstance(step, Fail):
            return step
        say = _with_tokens(step if isinstance(step, Say) else Say(step), asked, *self.usual_tokens)
        input_price, output_price = PRICES.get(say.model.split("/")[-1], PRICES["gpt-4o"])
        with self._lock:
            self.billed += 1
            self.bill_usd += (say.input_tokens * input_price + say.output_tokens * output_price) / 1e6
        return say


def _with_tokens(say, asked, usual_input, usual_output):
    written = say.text + "".join(tool.name + json.dumps(tool.arguments) for tool in say.tools)
    say = replace(
        say,
        model=say.model or asked.model,
        input_tokens=say.input_tokens or usual_input or len(json.dumps(asked.body)) // 4,
        output_tokens=say.output_tokens or usual_output or 1 + len(written) // 4,
    )
    if asked.max_tokens and say.output_tokens > asked.max_tokens:
        return replace(say, output_tokens=asked.max_tokens, finish="length")
    return say


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(200, {"object": "list", "data": [{"id": name, "object": "model"} for name in PRICES]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, {"input_tokens": 1, "totalTokens": 1})
        protocol = next((name for name, form in FORMATS.items() if path.endswith(form.paths)), None)
        if protocol is None:
            return self._send(404, {"error": {"message": "no such route"}})
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(protocol, self.path, body, headers)
        step = self.server.step(asked)
        if isinstance(step, Fail):
            error = {"message": step.message, "type": step.code, "code": step.code}
            waiting = {"retry-after-ms": step.retry_after_ms}
            return self._send(step.status, {"type": "error", "error": error}, waiting)
        form = FORMATS[protocol](step, asked, next(self.server.ids))
        if asked.streamed:
            return self._stream(form.events(), step)
        time.sleep(step.delay_s)
        self._send(200, form.reply())

    def _send(self, status, reply, headers=None):
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events, say):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events[: say.events]:
            time.sleep(say.delay_s)
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if say.events is None:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def log_message(self, *_):
        pass
