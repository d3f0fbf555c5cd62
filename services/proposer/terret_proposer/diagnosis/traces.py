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


class ToolError(NamedTuple):
    tool: str
    message: str

    @property
    def is_misuse(self) -> bool:
        """The agent called it wrongly, which words can mend. Otherwise the tool itself failed."""
        return bool(MISUSE.search(self.message))


def tool_errors(trace: JsonValue, tool: str | None = None) -> Iterator[ToolError]:
    if isinstance(trace, str):
        yield from (ToolError(found[1], found[0]) for found in FAILED_LINE.finditer(trace))
    elif isinstance(trace, list):
        for step in trace:
            yield from tool_errors(step, tool)
    elif isinstance(trace, dict):
        tool = next((name for key in TOOL_KEYS if isinstance(name := trace.get(key), str)), tool)
        message = next((as_text(m) for key in MESSAGE_KEYS if (m := trace.get(key)) and m is not True), "")
        failed = any(trace.get(key) for key in ERROR_KEYS) or trace.get("status") in ("error", "failed")
        if tool and (failed or trace.get("ok") is False or message.startswith("Error")):
            yield ToolError(tool, message)
        else:
            yield from tool_errors(list(trace.values()), tool)


def ran_out_of_turns(run: Run) -> bool:
    return any(
        part and OUT_OF_TURNS.search(as_text(part)[-2_000:]) for part in (run.error, run.output, run.trace)
    )


def cause(run: Run) -> str:
    """Why a run crashed, in a line: of a Python traceback, only the last place and the error."""
    error = (run.error or str(run.failure)).strip()
    if places := re.findall(
        r'^\s*File "(?:.*/code/)?(.+)", (line \d+).*\n(?:    .*\n)*(\S.*)?', error, re.MULTILINE
    ):
        error = "{}, {}: {}".format(*places[-1])
    return clipped(error, 600)


def clipped(value: JsonValue, limit: int) -> str:
    """Its start and its end, where a failure usually shows."""
    text = as_text(value)
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
