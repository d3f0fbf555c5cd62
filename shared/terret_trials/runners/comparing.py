"""Where a built-in comparison is made: in the worker's event loop only if it is sure to be quick."""

import os
import sys
from typing import Any

import msgspec
from pydantic import JsonValue

from terret_trials.runners.python import PythonInvoker
from terret_trials.sandbox.process import Template
from terret_trials.scorers.builtin import COMPARISONS, contains

QUICK_BYTES = 4_000
LONGEST_S = 30


class ComparisonInvoker(PythonInvoker):
    """Calls `compare` in a process that can be killed. It is Terret's own code, so it is not confined."""

    def _create_folders(self) -> None:
        for folder in self._writable:
            folder.mkdir(exist_ok=True)

    def _spawn(self, python: list[str], target: str) -> Template:
        environment = {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}
        return Template([sys.executable], target, self._loader, self.code, environment, None)


def is_quick(scorer: str, output: JsonValue, expected: JsonValue) -> bool:
    """Whether a comparison is sure to be quick. A regular expression never is, however short the text."""
    return scorer != "regex" and len(msgspec.json.encode([output, expected])) <= QUICK_BYTES


def compare(request: dict[str, Any]) -> dict[str, bool]:
    """Make one built-in comparison, and answer as a custom scorer would."""
    if request["scorer"] == "contains":
        return {"passed": contains(request["output"], request["expected"], request["labels"])}
    return {"passed": COMPARISONS[request["scorer"]](request["output"], request["expected"])}
