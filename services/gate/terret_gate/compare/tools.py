"""The reports of evaluation tools, each read from its own shape."""

import hashlib
import json
import re
from collections.abc import Iterator
from math import isnan
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from terret.errors import Invalid
from terret_gate.compare import rows
from terret_gate.compare.rows import Row

INSPECT_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
PROMPTFOO_ERROR = 2
# pytest reports an exception in a test's body as a failure, and opens the message with its class.
RAISED = re.compile(r"(?![\w.]*Assert)[\w.]*(?:Error|Exception|Timeout)(?::|$)")
JUNIT_RETRIES = {"flakyFailure": 0.0, "rerunFailure": 0.0, "flakyError": None, "rerunError": None}
SWE_BENCH_LISTS = {"resolved_ids": 1.0, "unresolved_ids": 0.0, "empty_patch_ids": 0.0, "error_ids": None}


def read_inspect(samples: list[Any], path: Path, metric: str | None) -> Iterator[Row]:
    """Read the samples of an Inspect log."""
    # A sample that was retried is listed again, and its last entry stands.
    latest = {(sample["id"], sample.get("epoch", 1)): sample for sample in samples}
    for (case, epoch), sample in latest.items():
        place = f"{path}, sample {case}, epoch {epoch}"
        values: dict[str, object] = {}
        for scorer, scored in (sample.get("scores") or {}).items():
            value = scored["value"]
            values |= (
                {f"{scorer}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {scorer: value}
            )
        costs = [usage.get("total_cost") for usage in (sample.get("model_usage") or {}).values()]
        yield Row(
            place,
            rows.label(case),
            rows.unless_crashed(_grade(rows.pick(values, metric, place), place), sample.get("error")),
            trial=str(epoch),
            cost_usd=rows.cost(sum(costs), place) if costs and None not in costs else None,
        )


def _grade(value: object, place: str) -> float | None:
    if isinstance(value, float) and isnan(value):
        return None
    if isinstance(value, str) and value.casefold() in ("yes", "no", "true", "false"):
        return rows.flag(value, place)
    return rows.score(INSPECT_GRADES.get(str(value), value), place)


def read_promptfoo(results: list[Any], path: Path, metric: str | None) -> Iterator[Row]:
    """Read the results of a promptfoo report."""
    for number, result in enumerate(results, 1):
        place = f"{path}, result {number}"
        metrics = {
            "success": result["success"],
            "score": result.get("score"),
            **(result.get("namedScores") or {}),
        }
        response = result.get("response") or {}
        crashed = result.get("failureReason") == PROMPTFOO_ERROR or response.get("error")
        yield Row(
            place,
            _promptfoo_case(result),
            None if crashed else rows.score(rows.pick(metrics, metric or "success", place), place),
            cost_usd=rows.cost(result.get("cost"), place),
            cached=bool(response.get("cached")),
            system=str(result.get("promptIdx", 0)),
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


def read_harbor(trials: list[Any], path: Path, metric: str | None) -> Iterator[Row]:
    """Read the trials of a Harbor job."""
    for trial in trials:
        place = f"{path}, trial {trial.get('trial_name') or trial['task_name']}"
        rewards = (trial.get("verifier_result") or {}).get("rewards") or {}
        reward = rows.pick(rewards, metric or ("reward" if "reward" in rewards else None), place)
        # An agent that used up its time is still verified, so its reward stands, even as 0.
        exception = trial.get("exception_info")
        crashed = exception and exception.get("exception_type") != "AgentTimeoutError"
        agent = trial.get("agent_info") or {}
        names = [agent.get("name"), (agent.get("model_info") or {}).get("name")]
        yield Row(
            place,
            rows.label(trial["task_name"]),
            rows.unless_crashed(rows.score(reward, place), crashed),
            cost_usd=rows.cost((trial.get("agent_result") or {}).get("cost_usd"), place),
            system="/".join(filter(None, names)) or None,
        )


def read_junit(data: bytes, path: Path) -> Iterator[Row]:
    """Read a JUnit XML report."""
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, DefusedXmlException, LookupError) as error:
        raise Invalid(f"{path} is not XML that can be read: {error}.") from None
    for suite in root.iter():
        for test in suite.findall("{*}testcase"):
            case = "::".join(filter(None, [test.get("classname") or suite.get("name"), test.get("name")]))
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
