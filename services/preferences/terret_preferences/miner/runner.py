"""The miner's `command` runner and its scorer: what `terret preferences replay` does."""

import os
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from terret.api.preferences import MINER_SERVICE_VARIABLES, ReadingResult, Reread, Rereading
from terret.client.connection import Connection
from terret.errors import Invalid
from terret_preferences.domain import PROFILE
from terret_preferences.domain.commands import AskQuestion, ProfileCommand, RecordServedTask, WeighFeedback
from terret_preferences.domain.events import FeedbackRead, Want
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.serving import serve
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.state import Profile
from terret_preferences.miner.readings import RIGHT_IF_WANTED, replay_thresholds
from terret_preferences.miner.settings import FILE, parse

AGENT = "miner"
START = datetime(2000, 1, 1, tzinfo=UTC)
REREAD_S = 55


def run(request: Mapping[str, Any]) -> dict[str, Any]:
    """Answer a runner's request: replay its case with the settings in its harness."""
    miner = parse(request["harness"]["files"].get(FILE, ""))
    case = request["case"]["input"]
    if "reading" not in case:
        return {"output": replay(case, miner)}
    if "message" in case["reading"]:
        return {"output": {"reading": _reread(case["reading"], miner.reader.prompt)}}
    return {"output": {"reading": replay_thresholds(case["reading"], miner.reader)}}


def replay(case: Mapping[str, Any], miner: MinerSettings) -> dict[str, Any]:
    """Play the evidence to the service's own decider, a step a day, and say what it did."""
    aspect = case["aspect"]
    profile = PROFILE.initial
    steps_served = 0
    mistaken_requests = 0
    for number, step in enumerate(case["steps"]):
        weigh = _weighing(number, step, aspect, miner)
        served = profile.governing(weigh.scope).get(aspect)
        if served:
            arms = {served.id: "applied" in step}
            profile = _after(
                profile, RecordServedTask(AGENT, str(weigh.piece), weigh.scope, arms, at=weigh.at)
            )
        events = PROFILE.decide(profile, weigh)
        is_complaint = any(isinstance(event, FeedbackRead) and event.complaint for event in events)
        if is_complaint and weigh.kind == "request":
            mistaken_requests += 1
        # A user who was content with an instruction that this miner had not given is no evidence against it.
        if served or weigh.wants or "applied" not in step:
            profile = PROFILE.fold(profile, events)
        profile = _after(profile, AskQuestion(AGENT, weigh.scope, miner=miner, at=weigh.at))
        serving = serve(profile, weigh.scope, None, miner)
        if any(preference.value == case["value"] for preference in serving.preferences):
            steps_served += 1
    asked = [(question.aspect, question.scope.task) for question in profile.questions]
    return {
        "served": steps_served / len(case["steps"]),
        "requests_taken_for_complaints": mistaken_requests,
        "questions_repeated": len(asked) - len(set(asked)),
    }


def score(request: Mapping[str, Any]) -> dict[str, float]:
    """The share of steps after which the miner served a wanted value, or did not serve an unwanted one.

    So haste and caution both cost, and extracting more earns nothing. A reading is scored alike.
    """
    output = request["output"]
    is_wanted = request["case"]["expected"]["wanted"]
    if "reading" in output:
        right = RIGHT_IF_WANTED[output["reading"]]
        return {"score": right if is_wanted else 1 - right}
    if output["requests_taken_for_complaints"] or output["questions_repeated"]:
        return {"score": 0.0}
    return {"score": output["served"] if is_wanted else 1 - output["served"]}


def _reread(case: Mapping[str, Any], prompt: str | None) -> ReadingResult:
    """Have the service that holds a message read it again. Only the result leaves that service."""
    if not all(map(os.environ.get, MINER_SERVICE_VARIABLES)):
        raise Invalid(
            f"This case is read by the preferences service. Set {' and '.join(MINER_SERVICE_VARIABLES)}."
        )
    url, token = (os.environ[name] for name in MINER_SERVICE_VARIABLES)
    body = Rereading(message=case["message"], prompt=prompt)
    with closing(Connection(case["agent"], url, token, REREAD_S)) as connection:
        route = f"/preferences/v1/agents/{connection.agent}/miner/readings"
        reply = connection.request("POST", route, json=body.model_dump())
    return Reread.model_validate_json(reply.content).result


def _weighing(number: int, step: Mapping[str, Any], aspect: str, miner: MinerSettings) -> WeighFeedback:
    """The command for one step of a case."""
    task = str(step["task"]) if "task" in step else None
    setting = str(step["setting"]) if "setting" in step else None
    return WeighFeedback(
        agent=AGENT,
        at=START + timedelta(days=number),
        new_id=str(number),
        feedback=number,
        kind=step["kind"],
        scope=Scope(task, setting),
        piece=str(step.get("piece", f"step {number}")),
        wants=(Want(aspect, step["wants"], "rival" in step),) if "wants" in step else (),
        score=0 if "low" in step else 1,
        miner=miner,
    )


def _after(profile: Profile, command: ProfileCommand) -> Profile:
    return PROFILE.fold(profile, PROFILE.decide(profile, command))
