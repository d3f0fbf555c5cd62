"""Reads what went wrong from a run. A trace is any JSON, so this looks for the usual spellings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import JsonValue

from terret_trials.runs import Run
from terret_trials.suites.cases import as_text

TOOL_KEYS = ("tool", "tool_name", "name", "function")
ERROR_KEYS = ("error", "exception", "is_error", "isError")
MESSAGE_KEYS = ("error", "exception", "message", "content", "output", "result")
FAILED_LINE = re.compile(r"\btool[ :=]+[`'\"]?([\w.-]+)\W*(?:failed|error|raised|timed out).*", re.IGNORECASE)
MISUSE = re.compile(
    r"(invalid|missing|unknown|unexpected|required|malformed|bad)\W+(\w+\W+){0,2}"
    r"(arg|param|field|input|tool|format|json|request|date|value)|validation|no such tool",
    re.IGNORECASE,
)
OUT_OF_TURNS = re.compile(
    r"max(imum)?[ _-]?(number of )?(turn|step|iteration)s?(\W*(\(\d+\))? ?(was |were )?(exceeded|reached))"
    r"|(reason|status|error|subtype)\W+(error_)?max[ _-]?(turn|step|iteration)s"
    r"|(out of|too many) (turn|step|iteration)s|(turn|step|iteration|recursion)[ _]limit\b(?!\W*\d+[,}])"
    r"|(exceeded|reached|hit) (the )?max(imum)?[ _-]?(number of )?(turn|step|iteration)s",
    re.IGNORECASE,
)
TRACEBACK_FRAME = re.compile(
    r'^\s*File "(?:.*/code/)?(.+)", (line \d+).*\n(?:    .*\n)*(\S.*)?', re.MULTILINE
)


class ToolError(NamedTuple):
    """A tool call that failed."""

    tool: str
    message: str

    @property
    def is_misuse(self) -> bool:
        """Whether the agent called it wrongly, which wording can mend, or else the tool failed."""
        return bool(MISUSE.search(self.message))


def tool_errors(trace: JsonValue, tool: str | None = None) -> Iterator[ToolError]:
    """The failed tool calls in a trace. `tool` is the one that an enclosing step names."""
    if isinstance(trace, str):
        for match in FAILED_LINE.finditer(trace):
            yield ToolError(tool=match[1], message=match[0])
    elif isinstance(trace, list):
        for step in trace:
            yield from tool_errors(step, tool)
    elif isinstance(trace, dict):
        tool = _tool_name(trace, default=tool)
        message = _message(trace)
        if tool and (_is_marked_failed(trace) or message.startswith("Error")):
            yield ToolError(tool, message)
        else:
            yield from tool_errors(list(trace.values()), tool)


def _tool_name(step: dict[str, JsonValue], default: str | None) -> str | None:
    for key in TOOL_KEYS:
        name = step.get(key)
        if isinstance(name, str):
            return name
    return default


def _message(step: dict[str, JsonValue]) -> str:
    for key in MESSAGE_KEYS:
        message = step.get(key)
        if message and message is not True:
            return as_text(message)
    return ""


def _is_marked_failed(step: dict[str, JsonValue]) -> bool:
    has_error = any(step.get(key) for key in ERROR_KEYS)
    return has_error or step.get("status") in ("error", "failed") or step.get("ok") is False


def ran_out_of_turns(run: Run) -> bool:
    """Whether a run says that it reached its limit of turns."""
    return any(
        part and OUT_OF_TURNS.search(as_text(part)[-2_000:]) for part in (run.error, run.output, run.trace)
    )


def cause(run: Run) -> str:
    """Why a run crashed, in a line: of a Python traceback, only the last place and the error."""
    error = (run.error or str(run.failure)).strip()
    frames = TRACEBACK_FRAME.findall(error)
    if frames:
        file, line, message = frames[-1]
        error = f"{file}, {line}: {message}"
    return clipped(error, 600)


def clipped(value: JsonValue, limit: int) -> str:
    """A value as text, cut to its start and its end, where a failure usually shows."""
    text = as_text(value)
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
