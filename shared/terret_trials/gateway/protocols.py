"""What the gateway reads in each provider's protocol. It translates none into another."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]


@dataclass
class ToolCall:
    """A model's call of a tool. Its arguments are JSON, as text or as a value."""

    id: str
    name: str
    arguments: Any = ""


class ToolResult(NamedTuple):
    """What a request tells the model that a tool gave."""

    call_id: str
    content: Any
    is_error: bool = False


@dataclass
class Content:
    """What a reply says, gathered from its one document or from the events of its stream."""

    text: str = ""
    other_text: str = ""
    """What else is paid for: the model's reasoning, or the parts of a response that did not end."""
    tool_calls: dict[object, ToolCall] = field(default_factory=dict)
    finish: str | None = None
    """Why the model stopped, in the provider's word. A reply without one was broken off."""
    error: Any = None
    """An error that came with the status 200."""
    model: str | None = None
    usage: Json = field(default_factory=dict)
    service_tier: str | None = None

    @property
    def written_bytes(self) -> int:
        """The size of all that the model is seen to have written."""
        arguments = "".join(f"{call.name}{call.arguments}" for call in self.tool_calls.values())
        return len((self.text + self.other_text + arguments).encode())


class Protocol(ABC):
    """One API for calling a model."""

    route: str
    """A pattern for the end of its path."""
    extractor: tuple[str, str]
    """The provider and the flavour under which `genai-prices` reads its usage."""
    usage_field = "usage"
    limit_fields: tuple[str, ...]
    cut_off: str
    """The finish of a reply that reached its limit on output."""

    def model(self, path: str, request: Json) -> str:
        """The model that a request asks for. Gemini and Azure name it in the path."""
        in_path = re.search(r"/(?:models|deployments)/([^/:?]+)", path)
        return str(request.get("model") or (in_path[1] if in_path else ""))

    def output_limit(self, request: Json) -> int | None:
        """The most tokens that the request allows in each of its replies, if it says."""
        limits = [request.get(name) for name in self.limit_fields]
        return max((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)

    def with_output_limit(self, request: Json, limit: int) -> Json:
        """The request, with a limit on its output."""
        return request | {self.limit_fields[0]: limit}

    def choices(self, request: Json) -> int:
        """How many replies the request asks for."""
        return max(1, int(request.get("n") or 1))

    @abstractmethod
    def read(self, event: Json, content: Content) -> None:
        """Add a whole reply, or one event of a stream, to the content."""

    @abstractmethod
    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        """The user's messages and the tools' results in a request, in order."""

    def _read_envelope(self, document: Json, content: Content) -> None:
        content.model = document.get("model") or document.get("modelVersion") or content.model
        content.error = document.get("error") or content.error
        content.service_tier = document.get("service_tier") or content.service_tier
        usage = document.get(self.usage_field) or {}
        content.usage |= {name: count for name, count in usage.items() if count is not None}


class ChatCompletions(Protocol):
    """OpenAI's Chat Completions, which most other servers speak too."""

    route = r"/(chat/)?completions"
    extractor = ("openai", "chat")
    limit_fields = ("max_tokens", "max_completion_tokens")
    cut_off = "length"

    def with_output_limit(self, request: Json, limit: int) -> Json:
        # OpenAI's reasoning models refuse the older name, and many other servers know no other.
        reasons = re.search(r"(^|/)(o\d|gpt-[5-9])", str(request.get("model")))
        return request | {"max_completion_tokens" if reasons else "max_tokens": limit}

    def read(self, event: Json, content: Content) -> None:
        self._read_envelope(event, content)
        for choice in event.get("choices") or ():
            content.finish = choice.get("finish_reason") or content.finish
            message = choice.get("delta") or choice.get("message") or {}
            content.text += _text(message.get("content") or message.get("refusal") or choice.get("text"))
            content.other_text += _text(message.get("reasoning_content") or message.get("reasoning"))
            for position, part in enumerate(message.get("tool_calls") or ()):
                function = part.get("function") or part.get("custom") or {}
                begun = ToolCall(part.get("id", ""), function.get("name", ""))
                call = content.tool_calls.setdefault(part.get("index", position), begun)
                call.arguments += str(function.get("arguments") or function.get("input") or "")

    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        for message in request.get("messages", ()):
            if message["role"] == "tool":
                yield ToolResult(message["tool_call_id"], _text(message["content"]))
            elif message["role"] == "user":
                yield _text(message["content"])


class Responses(Protocol):
    """OpenAI's Responses. A stream's last event holds the whole reply."""

    route = r"/responses(/compact)?"
    extractor = ("openai", "responses")
    limit_fields = ("max_output_tokens",)
    cut_off = "max_output_tokens"

    def read(self, event: Json, content: Content) -> None:
        if event.get("type") == "error":
            content.error = event
        content.other_text += _text(event.get("delta"))
        response = event.get("response", event)
        if "output" not in response or response.get("status") in ("in_progress", "queued"):
            return
        self._read_envelope(response, content)
        if response["output"]:
            content.other_text = ""
        content.finish = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
        for item in response["output"] or ():
            if item["type"] == "message":
                content.text += _text(item["content"])
            elif "call_id" in item:
                arguments = item.get("arguments") or item.get("input") or item.get("action")
                name = item.get("name", item["type"])
                content.tool_calls[item["call_id"]] = ToolCall(item["call_id"], name, arguments)

    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        items = request.get("input", ())
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            if "call_id" in item and "output" in item:
                yield ToolResult(item["call_id"], _text(item["output"]))
            elif item.get("role") == "user":
                yield _text(item["content"])


class Messages(Protocol):
    """Anthropic's Messages."""

    route = r"/messages"
    extractor = ("anthropic", "default")
    limit_fields = ("max_tokens",)
    cut_off = "max_tokens"

    def read(self, event: Json, content: Content) -> None:
        message = event.get("message", event)
        self._read_envelope(message, content)
        delta = event.get("delta", {})
        content.finish = message.get("stop_reason") or delta.get("stop_reason") or content.finish
        content.text += _text(message.get("content")) + delta.get("text", "")
        content.other_text += delta.get("thinking", "")
        blocks = dict(enumerate(message.get("content") or ()))
        if "content_block" in event:
            blocks[event["index"]] = event["content_block"]
        for index, block in blocks.items():
            if block["type"] == "tool_use":
                content.tool_calls[index] = ToolCall(block["id"], block["name"], block["input"] or "")
        if "partial_json" in delta and event["index"] in content.tool_calls:
            content.tool_calls[event["index"]].arguments += delta["partial_json"]

    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        for message in request.get("messages", ()):
            if message["role"] != "user":
                continue
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] == "tool_result":
                    is_error = bool(block.get("is_error"))
                    yield ToolResult(block["tool_use_id"], _text(block.get("content")), is_error)
            yield _text(message["content"])


class Gemini(Protocol):
    """Google's `generateContent`. A tool's result names the tool, and not always the call."""

    route = r":(generateContent|streamGenerateContent)"
    extractor = ("google", "default")
    usage_field = "usageMetadata"
    limit_fields = ("maxOutputTokens", "max_output_tokens")
    cut_off = "MAX_TOKENS"

    def output_limit(self, request: Json) -> int | None:
        return super().output_limit(self._settings(request))

    def with_output_limit(self, request: Json, limit: int) -> Json:
        name = "generation_config" if "generation_config" in request else "generationConfig"
        return request | {name: super().with_output_limit(self._settings(request), limit)}

    def choices(self, request: Json) -> int:
        settings = self._settings(request)
        return max(1, int(settings.get("candidateCount") or settings.get("candidate_count") or 1))

    def read(self, event: Json, content: Content) -> None:
        self._read_envelope(event, content)
        content.finish = event.get("promptFeedback", {}).get("blockReason") or content.finish
        for candidate in event.get("candidates", ()):
            content.finish = candidate.get("finishReason") or content.finish
            parts = candidate.get("content", {}).get("parts", ())
            content.text += _text([part for part in parts if not part.get("thought")])
            content.other_text += _text([part for part in parts if part.get("thought")])
            for call in (part["functionCall"] for part in parts if "functionCall" in part):
                content.tool_calls[len(content.tool_calls)] = ToolCall(
                    call["name"], call["name"], call.get("args")
                )

    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        for turn in request.get("contents", ()):
            if turn.get("role") == "model":
                continue
            for result in (part["functionResponse"] for part in turn["parts"] if "functionResponse" in part):
                yield ToolResult(result["name"], result["response"], "error" in result["response"])
            yield _text(turn["parts"])

    def _settings(self, request: Json) -> Json:
        return request.get("generationConfig") or request.get("generation_config") or {}


class Embeddings(Protocol):
    """OpenAI's and Gemini's embeddings, which have no output to pay for."""

    route = r"(/embeddings|:embedContent|:batchEmbedContents)"
    extractor = ("openai", "embeddings")
    limit_fields = ()
    cut_off = ""

    def output_limit(self, request: Json) -> int | None:
        return 0

    def read(self, event: Json, content: Content) -> None:
        self._read_envelope(event, content)
        content.finish = "stop"

    def inputs(self, request: Json) -> Iterator[str | ToolResult]:
        return iter(())


PROTOCOLS = (ChatCompletions(), Responses(), Messages(), Gemini(), Embeddings())
FREE_ROUTES = {
    "GET": re.compile(r"/models(/[^/]+)*$"),
    "POST": re.compile(r"(/count_tokens|/input_tokens|:countTokens|/moderations|/tokenize)$"),
}
"""What is passed on beside model calls. Anything else could spend unseen, or keep a case for later."""


def protocol_for(method: str, path: str) -> Protocol | None:
    """The protocol of a route that calls a model. `path` has no query."""
    if method != "POST" or "/threads/" in path:
        return None
    return next((protocol for protocol in PROTOCOLS if re.search(f"{protocol.route}$", path)), None)


def is_free(method: str, path: str) -> bool:
    """Whether a route costs nothing and stores nothing."""
    return method in FREE_ROUTES and FREE_ROUTES[method].search(path) is not None


def _text(content: Any) -> str:
    """The text of a message, which is a string or a list of parts."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
