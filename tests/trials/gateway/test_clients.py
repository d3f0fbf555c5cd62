"""Real clients, unchanged, as agents with no network. `make test-clients` installs them."""

import sys
from pathlib import Path

import pytest

from terret_trials.sandbox.network import closure
from tests.support.provider import Say, Tool

pytestmark = [
    pytest.mark.clients,
    pytest.mark.skipif(closure() != "no network", reason="Some of these clients would send telemetry."),
]

SCRIPTS = Path(__file__).with_name("clients")
INSTALLED = Path(sys.prefix, "clients")
PYTHON = str(INSTALLED / "venv/bin/python")
CLAUDE = str(INSTALLED / "node_modules/.bin/claude")
QUESTION = "What is the weather in Oslo?"
CLIENTS = {
    "openai": ([sys.executable, "openai_sdk.py"], "OPENAI_API_KEY", None),
    "anthropic": ([sys.executable, "anthropic_sdk.py"], "ANTHROPIC_API_KEY", None),
    "google-genai": ([PYTHON, "gemini_sdk.py"], "GEMINI_API_KEY", "weather"),
    "openai-agents": ([PYTHON, "agents_sdk.py"], "OPENAI_API_KEY", "weather"),
    "langgraph": ([PYTHON, "langgraph_agent.py"], "OPENAI_API_KEY", "weather"),
    "openai for Node.js": (["node", "node_sdk.cjs"], "OPENAI_API_KEY", "weather"),
    "Claude Code": ([CLAUDE, "--model", "claude-sonnet-4-5", "--print"], "ANTHROPIC_API_KEY", "Read"),
}
ARGUMENTS = {"weather": {"city": "Oslo"}, "Read": {"file_path": "node_sdk.cjs"}}


@pytest.mark.parametrize("name", CLIENTS)
async def test_a_real_client_is_metered_and_traced(provide, runner, monkeypatch, name):
    command, key, tool = CLIENTS[name]

    def reply(asked):
        wants_tool = tool and asked.body.get("tools") and not asked.tool_results
        return Say(tools=[Tool(tool, ARGUMENTS[tool])]) if wants_tool else "It is sunny."

    provider = provide(reply)
    monkeypatch.setenv("NODE_PATH", str(INSTALLED / "node_modules"))
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    files = {path.name: path.read_text() for path in SCRIPTS.glob("*.*")}
    run = await runner(
        files,
        command=[*command, "{input}"],
        plain=True,
        env=[key, "NODE_PATH", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"],
        reads=[str(INSTALLED)],
        network=False,
    )
    made = await run(input=QUESTION, expected="It is sunny.")
    assert (made.error, made.score, made.provider_failure) == (None, 1, False)
    assert made.cost_usd == pytest.approx(provider.bill_usd)
    if tool:
        (step,) = [step for step in made.trace if "tool" in step]
        assert (step["tool"], step["arguments"]) == (tool, ARGUMENTS[tool])
        assert "Sun over Oslo." in str(step["result"])
