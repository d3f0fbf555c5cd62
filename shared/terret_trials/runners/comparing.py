"""Where a built-in comparison is made: in the worker's event loop only if it is sure to be quick."""

import os
import sys
from typing import Any

import msgspec
from pydantic import JsonValue

from terret_trials.runners.local import PythonCaller
from terret_trials.sandbox.process import Template
from terret_trials.scorers.builtin import COMPARISONS

QUICK_BYTES = 4_000
LONGEST_S = 30


class ComparisonCaller(PythonCaller):
    """Calls `compare` in a process that can be killed. It is Terret's own code, so it is not confined."""

    def _lay_out(self) -> None:
        for folder in self._writable:
            folder.mkdir(exist_ok=True)

    def _spawn(self, python: list[str], target: str) -> Template:
        environment = {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}
        return Template([sys.executable], target, self._loader, self.code, environment, None)


def is_quick(scorer: str, output: JsonValue, expected: JsonValue) -> bool:
    """A regular expression can take for ever on the shortest text."""
    return scorer != "regex" and len(msgspec.json.encode([output, expected])) <= QUICK_BYTES


def compare(request: dict[str, Any]) -> dict[str, bool]:
    return {"passed": COMPARISONS[request["scorer"]](request["output"], request["expected"])}
