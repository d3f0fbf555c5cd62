"""The reports of evaluation tools, each read from its own shape."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from terret.errors import Invalid
from terret_gate.compare import rows
from terret_gate.compare.options import ReadOptions
from terret_gate.compare.rows import Row

PROMPTFOO_ERROR = 2
# pytest reports an exception in a test's body as a failure, and opens the message with its class.
RAISED = re.compile(r"(?![\w.]*Assert)[\w.]*(?:Error|Exception|Timeout)(?::|$)")
JUNIT_RETRIES = {"flakyFailure": 0.0, "rerunFailure": 0.0, "flakyError": None, "rerunError": None}
TERMINAL_BENCH_ERRORS = {"unknown_agent_error", "agent_installation_failed"}
SWE_BENCH_LISTS = {"resolved_ids": 1.0, "unresolved_ids": 0.0, "empty_patch_ids": 0.0, "error_ids": None}


def read_promptfoo(results: list[Any], path: Path, options: ReadOptions) -> Iterator[Row]:
    """Read the results of a promptfoo report."""
    for number, result in enumerate(results, 1):
        place = f"{path}, result {number}"
        metrics = {
            "success": result["success"],
            "score": result.get("score"),
            **(result.get("namedScores") or {}),
        }
        test = result.get("testCase") or {}
        response = result.get("response") or {}
        crashed = result.get("failureReason") == PROMPTFOO_ERROR or response.get("error")
        yield Row(
            place,
            _promptfoo_case(result),
            None if crashed else options.score(rows.pick(metrics, options.metric or "success", place), place),
            cost_usd=rows.cost(result.get("cost"), place),
            cached=bool(response.get("cached")),
            system=str(result.get("promptIdx", 0)),
            slices=options.slices(test.get("vars"), test.get("metadata")),
        )


def _promptfoo_case(result: Any) -> str:
    """By content, since a repeat gets a `testIdx` of its own and a new test shifts the others."""
    test = result.get("testCase") or {}
    given = test.get("vars") or result.get("vars") or {}
    content = {name: value for name, value in given.items() if not name.startswith("__")}
    if not (content or test.get("description")):
        return f"test {result['testIdx']}"
    title = test.get("description") or " ".join(str(content[name]) for name in sorted(content))
    digest = hashlib.sha256(json.dumps([title, content, test.get("assert")], sort_keys=True).encode())
    return f"{title:.50} #{digest.hexdigest()[:10]}"


def read_swe_bench(report: dict[str, Any], path: Path) -> Iterator[Row]:
    """Read a SWE-bench report."""
    scores: dict[str, float | None] = {}
    for name, score in SWE_BENCH_LISTS.items():
        for case in list.copy(report.get(name) or []):
            scores.setdefault(rows.label(case), score)
    return (Row(f"{path}, {case}", case, score) for case, score in scores.items())


def read_harbor(trials: list[Any], path: Path, options: ReadOptions) -> Iterator[Row]:
    """Read the trials of a Harbor job."""
    for trial in trials:
        place = f"{path}, trial {trial.get('trial_name') or trial['task_name']}"
        rewards = (trial.get("verifier_result") or {}).get("rewards") or {}
        reward = rows.pick(rewards, options.metric or ("reward" if "reward" in rewards else None), place)
        # An agent that used up its time is still verified, so its reward stands, even as 0.
        exception = trial.get("exception_info")
        crashed = exception and exception.get("exception_type") != "AgentTimeoutError"
        agent = trial.get("agent_info") or {}
        names = [agent.get("name"), (agent.get("model_info") or {}).get("name")]
        yield Row(
            place,
            rows.label(trial["task_name"]),
            rows.unless_crashed(options.score(reward, place), crashed),
            cost_usd=rows.cost((trial.get("agent_result") or {}).get("cost_usd"), place),
            system="/".join(filter(None, names)) or None,
        )


def read_terminal_bench(trials: list[Any], path: Path) -> Iterator[Row]:
    """Read the trials of a terminal-bench run."""
    for trial in trials:
        resolved = trial["is_resolved"]
        score = None if resolved is None else float(resolved)
        crashed = trial.get("failure_mode") in TERMINAL_BENCH_ERRORS
        place = f"{path}, trial {trial['trial_name']}"
        yield Row(place, rows.label(trial["task_id"]), rows.unless_crashed(score, crashed))


def read_junit(data: bytes, path: Path) -> Iterator[Row]:
    """Read a JUnit XML report."""
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, DefusedXmlException, LookupError) as error:
        raise Invalid(f"{path} is not XML that can be read: {error}.") from None
    for suite in root.iter():
        for test in suite.findall("{*}testcase"):
            names = [test.get("classname") or suite.get("name"), test.get("name")]
            case = "::".join(rows.label(name) for name in names if name)
            marks = [child.tag.rpartition("}")[2] for child in test]
            if "skipped" in marks:
                continue
            # Surefire lists a test once, with the failures of its other tries inside it.
            scores = [JUNIT_RETRIES[mark] for mark in marks if mark in JUNIT_RETRIES]
            failure = test.find("{*}failure")
            if failure is None:
                scores.append(None if "error" in marks else 1.0)
            else:
                scores.append(None if RAISED.match(failure.get("message", "")) else 0.0)
            yield from (Row(f"{path}, {case}", case, score) for score in scores)
