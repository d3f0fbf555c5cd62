"""Verdicts on an agent whose model calls pass through the gateway, from proposal to page."""

import random

import pytest

from terret_cli.api.payloads import Evidence
from terret_cli.render.changes import describe_versions
from tests.gate.support import AGENT, GateClient, SimulatedAgent, cases
from tests.support.provider import Provider
from tests.trials.support import take, write

# One case in four loads a skill, which only then reaches the model.
CODE = """
    import json, os, urllib.request

    def ask(text):
        body = {"model": "gpt-4o", "max_tokens": 9, "messages": [{"role": "user", "content": text}]}
        key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), key)) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    def run(request):
        output = ask(request["case"]["input"])
        if int(request["case"]["id"]) % 4 == 0:
            output = ask(request["harness"]["files"]["skill.md"])
        return {"output": output, "passed": output.startswith("right")}
"""


def version(skill="Guess.", note=""):
    return {"skill.md": skill, "notes.md": note, "settings.toml": "skill = 1\n"}


@pytest.fixture
def provider(monkeypatch):
    chance = random.Random(0)

    def reply(asked):
        rate = {"Guess.": 0, "Look it up.": 1}.get(asked.prompt, 0.8)
        return f"{'right' if chance.random() < rate else 'wrong'} {chance.randrange(1000):03}"

    with Provider(reply) as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        yield provider


async def test_verdicts_pay_once_for_what_both_versions_ask(sqlite_world, provider, tmp_path):
    agent = SimulatedAgent()
    agent.url = None
    gate = await GateClient(sqlite_world, agent).start()
    project = write(tmp_path / "project", {"agent.py": CODE})
    runner = take(project, python="agent:run", scorer="runner", env=["OPENAI_API_KEY"], concurrency=2)
    suite = [case | {"slices": []} for case in cases(40)]
    parts = {"runner": runner.model_dump(mode="json")}
    await gate.apply(version(), suite, parts=parts, margin=0.2, min_gain=0.15)

    useless = (await gate.propose(version(note="Unread.")))["evidence"]
    assert (useless["decision"], useless["sharing"]["met"]) == ("rejected", 0)
    assert useless["cost_usd"] == pytest.approx(provider.bill_usd)
    assert useless["sharing"]["saved_usd"] > provider.bill_usd / 2  # checks for an outage are not shared

    again = (await gate.propose(version(note="Also unread.")))["evidence"]
    assert again["cost_usd"] < useless["cost_usd"] / 3
    assert again["sharing"]["recordings"] > again["pairs"] / 2

    change = await gate.propose(version("Look it up."))
    good = change["evidence"]
    assert good["decision"] == "accepted"
    assert good["sharing"]["diverged_at"] == {"2": good["sharing"]["met"]}
    assert (await gate.allowance())["spent_usd"] == pytest.approx(provider.bill_usd)
    assert (await gate.get(f"/changes/{change['id']}/recomputed"))["same"]

    assert "first differed at call 2" in " ".join(describe_versions(Evidence.read(good)))
    browser = gate.node.http("reviewer")
    await browser.post("/sign-in", data={"token": "reviewer"}, headers={"sec-fetch-site": "same-origin"})
    page = await browser.get(f"{AGENT.removeprefix('/v1')}/changes/{change['id']}")
    assert f"call 2 in {good['sharing']['met']}" in page.text
    assert [cost["met"] for cost in (await gate.get("/plan"))["sharing"]] == [0.5, 0.25, 0.125]
