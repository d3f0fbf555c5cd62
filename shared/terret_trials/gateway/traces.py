"""A run's trace, made from its model calls: what the model was told, what it said, and what tools gave."""

import contextlib
from collections import deque
from typing import Any

import msgspec

from terret_trials.gateway.calls import MALFORMED, ModelRequest, Reply
from terret_trials.gateway.protocols import Json, ToolResult

KEPT_STEPS = 100
"""A long run keeps this many steps of its start, and as many of its end."""
KEPT_CHARS = 2_000


class Trace:
    """Steps of three kinds: `{"user"}`, `{"model", "text", …}` and `{"tool", "arguments", "result", …}`."""

    def __init__(self) -> None:
        self._first: list[Json] = []
        self._last: deque[Json] = deque(maxlen=KEPT_STEPS)
        self._count = 0
        self._awaited: list[tuple[str, Json]] = []
        """The tool calls that have no result yet, each with its id."""
        self._messages: set[int] = set()

    @property
    def steps(self) -> list[Json]:
        """The steps, in order."""
        omitted = self._count - len(self._first) - len(self._last)
        return [*self._first, *([{"omitted_steps": omitted}] if omitted else []), *self._last]

    def add(self, request: ModelRequest, reply: Reply) -> None:
        """Add a call that has ended."""
        with contextlib.suppress(*MALFORMED):
            self._add_inputs(request)
        content = reply.content
        step: Json = {"model": request.model, "text": _clipped(content.text), "finish": content.finish}
        if reply.outcome != "answered":
            step["error"] = _clipped(str(content.error or reply.body.decode(errors="replace")))
        self._append(step | {"cost_usd": reply.cost_usd})
        for call in content.tool_calls.values():
            step = {"tool": call.name, "arguments": _clipped(_parsed(call.arguments))}
            self._awaited = [*self._awaited[-KEPT_STEPS:], (call.id, step)]
            self._append(step)

    def _add_inputs(self, request: ModelRequest) -> None:
        """A request repeats the whole conversation, of which only the end is new."""
        assert request.protocol
        inputs = list(request.protocol.inputs(request.fields))
        for result in reversed([item for item in inputs if isinstance(item, ToolResult)]):
            self._add_result(result)
        for message in inputs:
            if isinstance(message, str) and message and hash(message) not in self._messages:
                self._messages.add(hash(message))
                self._append({"user": _clipped(message)})

    def _add_result(self, result: ToolResult) -> None:
        for position in reversed(range(len(self._awaited))):
            call_id, step = self._awaited[position]
            if call_id == result.call_id:
                step["result"] = _clipped(result.content)
                if result.is_error:
                    step["is_error"] = True
                del self._awaited[position]
                return

    def _append(self, step: Json) -> None:
        self._count += 1
        (self._first if len(self._first) < KEPT_STEPS else self._last).append(step)


def _parsed(arguments: Any) -> Any:
    with contextlib.suppress(msgspec.DecodeError, TypeError):
        return msgspec.json.decode(arguments)
    return arguments


def _clipped(value: Any) -> Any:
    """A value as it is, or its start and its end as text if it is long."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    half = KEPT_CHARS // 2
    return value if len(text) <= KEPT_CHARS else f"{text[:half]} … {text[-half:]}"
