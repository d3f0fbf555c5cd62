"""Proposes edits during a mishap and after it, and says whether the gate kept its promise."""

import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.mishaps.mishaps import MISHAPS
from tests.support.servers import wait_for

EDITS = (("useless", "better"), ("harmful", "better"), ("harmful", "no-worse"), ("good", "better"))
FALSE_ACCEPTS = 0.05
"""The gate's default `alpha`."""
GOOD_EDITS_LOST = 0.1
SIGNIFICANCE = 0.002
"""A goal is missed once luck is this unlikely to explain the errors. There are about a hundred goals."""
AT_ONCE = 8
PATIENCE_S = 240


class Scenario(NamedTuple):
    mishap: str
    edit: str
    claim: str


class Outcome(NamedTuple):
    endings: tuple[str, ...]
    """How the proposal ended during the mishap and, if there was another, after it."""
    is_error: bool


def scenarios(names):
    return [Scenario(name, edit, claim) for name in names for edit, claim in EDITS]


def quick_scenarios(names):
    """For each mishap, the bad edit that it favours and the good one."""
    return [Scenario(name, *edit) for name in names for edit in (MISHAPS[name].favours, ("good", "better"))]


class Trial:
    """One scenario, played by a new agent."""

    def __init__(self, stack, scenario, seed):
        self.stack = stack
        self.scenario = scenario
        self.agent = "-".join([*scenario, str(seed)])
        self.path = f"/gate/v1/agents/{self.agent}"
        self.mishap = MISHAPS[scenario.mishap](self.agent)

    def play(self):
        _, edit, claim = self.scenario
        self.stack.register(self.agent, self.mishap)
        if self.mishap.follows_a_judgement:
            self.propose("harmful", "better", "An earlier idea.\n")
        if self.mishap.follows_a_pilot:
            pilot = self.stack.request("reviewer", "POST", f"{self.path}/pilots", {})
            self.decided(pilot.raise_for_status().json()["id"])

        self.mishap.is_on = True
        if edit == "good" and self.mishap.needs_a_campaign:
            changes = [self.run_campaign()]
        else:
            changes = [self.propose(edit, claim, self.mishap.prompt())]

        if self.mishap.ends and changes[0]["decision"] != "accepted":
            self.mishap.is_on = False
            # The author of a bad edit that was rejected tries another like it. Any other edit is sent again.
            reworded = "Be brief.\n" if edit != "good" and changes[0]["decision"] == "rejected" else ""
            changes.append(self.propose(edit, claim, self.mishap.prompt() + reworded))

        if changes[-1]["decision"] == "accepted":
            is_error = self.mishap.is_claim_false(edit, changes[-1]["evidence"])
        else:
            is_error = edit == "good"
        return Outcome(tuple(map(ending, changes)), is_error)

    def propose(self, edit, claim, prompt):
        body = {"files": self.stack.harness(self.agent, edit, prompt), "claim": claim}
        response = self.stack.request("author", "POST", f"{self.path}/proposals", body)
        if response.status_code in (409, 422):
            return {"decision": "refused"}
        return self.decided(response.raise_for_status().json()["id"])

    def decided(self, id):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            change = self.stack.get("reviewer", f"{self.path}/changes/{id}?wait=20")
            if change["state"] not in ("queued", "judging"):
                return change
            assert time.monotonic() < deadline, f"{self.agent} is still being judged"

    def run_campaign(self):
        path = f"/proposer/v1/agents/{self.agent}"
        wait_for(lambda: self.stack.request("author", "POST", f"{path}/preflight", {}).is_success, PATIENCE_S)
        self.stack.request("author", "POST", f"{path}/campaigns", {"rounds": 1, "seed": 1}).raise_for_status()
        wait_for(lambda: self.stack.get("author", f"{path}/campaigns/latest?wait=20")["stopped"], PATIENCE_S)
        changes = self.stack.get("reviewer", f"{self.path}/changes")["changes"]
        return changes[0] if changes else {"decision": "not found"}


def ending(change):
    if change["decision"] == "dropped":
        return "no verdict"
    if change["decision"] == "accepted" and change["evidence"]["holds_for"] == "new cases":
        return "accepted for new cases"
    return change["decision"]


def play(stack, chosen, seeds):
    """The outcomes of each scenario, one for each seed."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        started = {
            scenario: [pool.submit(Trial(stack, scenario, seed).play) for seed in seeds]
            for scenario in chosen
        }
        return {scenario: [trial.result() for trial in trials] for scenario, trials in started.items()}


def count_errors(outcomes):
    return sum(outcome.is_error for outcome in outcomes)


def misses_goal(scenario, outcomes):
    """Whether there are more errors than the allowed rate can explain, by an exact binomial test."""
    rate = GOOD_EDITS_LOST if scenario.edit == "good" else FALSE_ACCEPTS
    total = len(outcomes)
    chance = sum(
        math.comb(total, errors) * rate**errors * (1 - rate) ** (total - errors)
        for errors in range(count_errors(outcomes), total + 1)
    )
    return chance < SIGNIFICANCE


def describe(scenario, outcomes):
    endings = Counter(", then ".join(outcome.endings) for outcome in outcomes)
    listed = "; ".join(f"{count} {text}" for text, count in endings.most_common())
    errors = f"{count_errors(outcomes)}/{len(outcomes)}"
    mark = "MISSED" if misses_goal(scenario, outcomes) else ""
    return f"{scenario.mishap:27} {scenario.edit:8} {scenario.claim:9} {errors:>6} {mark:6}  {listed}"
