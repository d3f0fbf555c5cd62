"""The gateway alone, between real SDKs or plain HTTP and the scripted provider."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import httpx
import pytest
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

from terret_trials.config import Price
from terret_trials.gateway.budget import Budget
from terret_trials.gateway.meter import Meter
from terret_trials.gateway.prices import PriceList, UnknownPrice, Usage
from terret_trials.gateway.server import Gateway
from terret_trials.gateway.traces import Trace
from terret_trials.gateway.upstreams import listed_upstreams
from tests.support.provider import KEY, Fail, Say, Tool

CHAT = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello."}]}


def weather(asked):
    return "It is sunny." if asked.tool_results else Say(tools=[Tool("weather", {"city": "Oslo"})])


@pytest.fixture
def one_run(monkeypatch):
    """Opens the gateway for one run, with this process as its agent. Gives the meter and an HTTP client."""

    @asynccontextmanager
    async def start(budget=None, trace=None, price=None):
        gateway = Gateway()
        upstreams = listed_upstreams(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], price)
        with await gateway.open_slot(upstreams) as slot, monkeypatch.context() as patch:
            variables = slot.environment
            for name, value in variables.items():
                patch.setenv(name, value)
            headers = {"authorization": f"Bearer {variables['OPENAI_API_KEY']}"}
            client = httpx.AsyncClient(base_url=variables["OPENAI_BASE_URL"], headers=headers, verify=False)
            async with client, Meter(budget or Budget(), trace=trace) as slot.meter:
                yield slot, client
        await gateway.close()

    return start


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [(OpenAIChatModel, "gpt-4o"), (OpenAIResponsesModel, "gpt-4o"), (AnthropicModel, "claude-haiku-4-5")],
)
async def test_an_agent_with_a_tool_is_metered_and_traced(provide, one_run, kind, name, streamed):
    provider = provide(weather)
    trace = Trace()

    async def take_events(context, events):
        async for _ in events:
            pass

    async with one_run(trace=trace) as (slot, _):
        agent = Agent(kind(name), model_settings={"max_tokens": 500})
        agent.tool_plain(name="weather")(lambda city: f"Sun over {city}.")
        result = await agent.run("Weather?", event_stream_handler=take_events if streamed else None)
    assert result.output == "It is sunny."
    assert [asked.streamed for asked in provider.asked] == [streamed] * 2
    assert slot.meter.paid_usd == pytest.approx(provider.bill_usd)
    user, _, tool, answer = trace.steps
    assert (user, answer["text"]) == ({"user": "Weather?"}, "It is sunny.")
    assert tool == {"tool": "weather", "arguments": {"city": "Oslo"}, "result": "Sun over Oslo."}


@pytest.mark.parametrize("method", ["generateContent?", "streamGenerateContent?alt=sse&"])
async def test_gemini_is_metered_with_its_key_in_the_query(provide, one_run, method):
    provider = provide(weather)
    async with one_run() as (slot, client):
        variables = slot.environment
        url = f"{variables['GOOGLE_GEMINI_BASE_URL']}/v1beta/models/gemini-2.5-flash:{method}"
        del client.headers["authorization"]
        body = {"contents": [{"parts": [{"text": "Weather?"}]}]}
        reply = await client.post(f"{url}key={variables['GEMINI_API_KEY']}", json=body)
    assert "Oslo" in reply.text
    assert provider.asked[0].path.endswith(f"key={KEY}")
    assert slot.meter.paid_usd == pytest.approx(provider.bill_usd)


async def test_a_stream_arrives_as_it_is_sent_and_without_the_usage_that_nobody_asked_for(provide, one_run):
    provider = provide(Say("one two three", delay_s=0.1))
    async with (
        one_run() as (slot, client),
        client.stream("POST", "/chat/completions", json=CHAT | {"stream": True}) as reply,
    ):
        events = [(time.monotonic(), line[6:]) async for line in reply.aiter_lines() if line]
    assert events[-1][0] - events[0][0] > 0.2
    assert all(json.loads(event)["choices"] for _, event in events[:-1])
    assert slot.meter.paid_usd == pytest.approx(provider.bill_usd)


async def test_a_request_is_passed_on_as_it_came(provide, one_run):
    provider = provide("Hi.")
    body = json.dumps(CHAT | {"unheard_of": [1.0]}, indent=3)
    async with one_run(Budget(100)) as (_, client):
        await client.post("/chat/completions", content=body, headers={"x-own": "kept"})
    (asked,) = provider.asked
    assert (asked.headers["content-length"], asked.headers["x-own"]) == (str(len(body)), "kept")


async def test_a_stream_that_breaks_off_is_an_outage_and_breaks_for_the_agent(provide, one_run):
    provide(Say("one two three", events=3))
    async with one_run() as (slot, client):
        with pytest.raises(httpx.RemoteProtocolError):
            await client.post("/chat/completions", json=CHAT | {"stream": True})
    assert slot.meter.met_outage
    assert slot.meter.paid_usd > 0


async def test_a_stream_that_the_agent_leaves_is_still_paid_in_full(provide, one_run):
    provider = provide(Say("one two three", delay_s=0.05))
    async with (
        one_run() as (slot, client),
        client.stream("POST", "/chat/completions", json=CHAT | {"stream": True}),
    ):
        pass
    assert slot.meter.paid_usd == pytest.approx(provider.bill_usd)


async def test_a_rate_limit_holds_back_every_call(provide, one_run):
    provider = provide(Fail(429, retry_after_ms=600), "Hi.")
    async with one_run() as (slot, client):
        began = time.monotonic()
        first = asyncio.create_task(client.post("/chat/completions", json=CHAT))
        while not slot.meter.waited_s > 0.05:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        second = await client.post("/chat/completions", json=CHAT)
        assert time.monotonic() - began > 0.6
        assert ((await first).status_code, second.status_code, len(provider.asked)) == (200, 200, 3)


async def test_bad_requests_get_an_error_and_reach_no_provider(provide, one_run):
    provider = provide("Hi.")
    async with one_run() as (_, client):
        replies = [
            await client.post("/chat/completions", json=CHAT, headers={"authorization": "Bearer other"}),
            await client.post("/chat/completions", content=b"\xff["),
            await client.post("/chat/completions", json=CHAT | {"n": "many"}),
            await client.post("/chat/completions", json=CHAT | {"stream": True, "stream_options": 3}),
            await client.get("/organization/projects"),
            await client.get("/models"),
        ]
    assert [reply.status_code for reply in replies] == [401, 400, 400, 400, 404, 200]
    assert not provider.asked


@pytest.mark.parametrize(
    ("model", "say", "usd"),
    [
        ("azure/gpt-4o", {}, 0.0035),
        ("openai/gpt-4o", {}, 0.0035),
        ("anthropic/claude-sonnet-4-5", {}, 0.0045),
        ("alias", {"model": "gpt-4o-2024-08-06"}, 0.0035),
        ("alias", {"usage": {"cost": 0.25}}, 0.25),
        ("my-own-model", {}, 0),
    ],
)
async def test_a_proxys_names_and_costs_are_read(provide, one_run, model, say, usd):
    provide(Say("Hi.", input_tokens=1_000, output_tokens=100, **say))
    async with one_run() as (slot, client):
        await client.post("/chat/completions", json=CHAT | {"model": model})
    assert slot.meter.paid_usd == pytest.approx(usd)


async def test_a_reply_without_usage_costs_no_less_than_the_bill(provide, one_run):
    provider = provide(Say("Hello to you too.", usage=None))
    async with one_run() as (slot, client):
        await client.post("/chat/completions", json=CHAT)
    assert provider.bill_usd <= slot.meter.paid_usd < 10 * provider.bill_usd


async def test_a_stated_price_wins(provide, one_run):
    provide(Say("Hi.", input_tokens=1_000, output_tokens=100))
    async with one_run(price=Price(input=1, output=20)) as (slot, client):
        await client.post("/chat/completions", json=CHAT)
    assert slot.meter.paid_usd == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("fields", "fits"),
    [
        ({"tools": [{"parameters": {"properties": {"file_id": {"type": "string"}}}}]}, True),
        ({"input": [{"type": "input_image", "image_url": "data:image/png;base64," + "A" * 10**6}]}, True),
        ({"previous_response_id": None}, True),
        ({"previous_response_id": "resp_1"}, False),
        ({"tools": [{"type": "web_search"}]}, False),
    ],
)
async def test_a_ceiling_allows_for_what_a_request_brings_in(provide, one_run, fields, fits):
    provider = provide(Say("Hi.", input_tokens=1_000))
    async with one_run(Budget(0.1)) as (_, client):
        await client.post(
            "/responses", json={"model": "gpt-4o", "input": "Hi.", "max_output_tokens": 99} | fields
        )
    assert provider.billed == fits


def test_an_unknown_model_is_free_only_on_loopback():
    most = Usage({"input_tokens": 100, "output_tokens": 100})
    assert PriceList("http://localhost:8000/v1").ceiling_usd("alias", most) == 0
    with pytest.raises(UnknownPrice):
        PriceList("https://proxy.example/v1").ceiling_usd("alias", most)
