from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel

from terret.errors import Invalid, Unavailable
from terret_trials.config import ModelSettings, Price
from terret_trials.models import BadReply, Chat
from tests.support.model_server import ModelServer
from tests.support.provider import Fail, Provider, Say

MODELS = {"openai": "openai:gpt-4o-mini", "anthropic": "anthropic:claude-haiku-4-5"}


class Edit(BaseModel):
    find: str
    times: int


@pytest.fixture(params=MODELS)
def scripted(request):
    @asynccontextmanager
    async def start(*script):
        with ModelServer(*script) as server:
            url = server.url if request.param == "openai" else server.anthropic_url
            chat = Chat(MODELS[request.param], url, retries=2)
            yield chat, server
            await chat.close()

    return start


async def test_a_typed_reply_is_parsed_and_priced(scripted):
    async with scripted({"find": "a", "times": 2}) as (chat, server):
        reply = await chat.typed(Edit, "Edit.", "Here it is.")
    (asked,) = server.asked
    assert reply.value == Edit(find="a", times=2)
    assert reply.cost_usd == pytest.approx({"openai": 0.00021, "anthropic": 0.0015}[chat.name.split(":")[0]])
    assert ("Edit." in asked.instructions, asked.prompt) == (True, "Here it is.")
    assert "times" in str(asked.body)
    assert reply.cost_usd <= chat.ceiling_usd("x" * 1000, 100)


async def test_cached_tokens_cost_less(scripted):
    async with scripted(Say("a"), Say("a", cached_tokens=900)) as (chat, _):
        fresh, cached = await chat.text("", "p"), await chat.text("", "p")
    assert 0 < cached.cost_usd < fresh.cost_usd


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Say('{"find": "zebra', finish="length"), "cut off"),
        (Say("No, zebra.", finish="refusal"), "refused"),
        (Say("I think that zebra would help."), "not in the form"),
        (Say({"find": "zebra", "times": "many"}), "times"),
    ],
)
async def test_a_bad_reply_names_its_cause_and_its_cost(scripted, step, cause):
    async with scripted(step) as (chat, server):
        with pytest.raises(BadReply, match=cause) as raised:
            await chat.typed(Edit, "", "p")
    assert raised.value.cost_usd > 0
    assert "zebra" not in str(raised.value)
    assert len(server.asked) == 1


async def test_rate_limits_are_waited_out_and_then_an_outage(scripted):
    async with scripted(Fail(429), Fail(503), "at last", Fail(429)) as (chat, server):
        assert (await chat.text("", "p")).value == "at last"
        with pytest.raises(Unavailable, match="429"):
            await chat.text("", "p")
    assert len(server.asked) == 6


async def test_a_wrong_key_is_not_tried_again(scripted):
    async with scripted(Fail(401, "zebra")) as (chat, server):
        with pytest.raises(Invalid, match="Check the key") as raised:
            await chat.text("", "p")
    assert len(server.asked) == 1
    assert "zebra" not in str(raised.value)


async def test_a_local_model_needs_no_key_and_has_no_price():
    with ModelServer({"find": "a", "times": 1}) as server:
        chat = Chat("openai:my-own-model", server.url)
        reply = await chat.typed(Edit, "", "p")
    assert (reply.cost_usd, chat.priced) == (0, False)
    assert server.asked[0].body["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("url", [None, "https://api.openai.com/v1"])
def test_a_hosted_model_of_unknown_price_is_refused_until_one_is_stated(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(Invalid, match=r"No price is known for openai:unheard-of.*price = "):
        Chat("openai:unheard-of", url).check_price()
    stated = Chat("openai:unheard-of", url, price=Price(input=2, output=10))
    assert stated.ceiling_usd("x" * 900, 100) == pytest.approx(0.003)


def test_a_missing_key_or_provider_is_named(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(Invalid, match="OPENAI_API_KEY"):
        Chat("openai:gpt-4o-mini")
    with pytest.raises(Invalid, match="openai:NAME"):
        Chat("gpt-4o-mini")


async def test_a_proxys_cost_and_a_reply_without_usage_are_counted():
    with Provider(Say("a", usage={"cost": 0.25}), Say("a", usage=None), "a") as provider:
        assert (await Chat("openai:alias", provider.url).text("", "p")).cost_usd == 0.25
        assert (await Chat("openai:gpt-4o", provider.url).text("", "p")).cost_usd > 0
        assert (await Chat("openai:azure/gpt-4o", provider.url).text("", "p")).cost_usd > 0


@pytest.mark.parametrize("finish", ["error", "insufficient_system_resource"])
async def test_a_reply_that_the_provider_gave_up_on_is_an_outage(finish):
    with Provider(Say("half an ans", finish=finish)) as provider, pytest.raises(Unavailable):
        await Chat("openai:gpt-4o", provider.url).text("", "p")


@pytest.mark.parametrize("code", ["content_filter", "invalid_prompt"])
async def test_a_refused_prompt_is_a_bad_reply(code):
    with Provider(Fail(400, code=code)) as provider, pytest.raises(BadReply, match="refused"):
        await Chat("openai:gpt-4o", provider.url).text("", "p")


async def test_a_reasoning_model_gets_room_to_answer_unless_the_settings_say_otherwise():
    with Provider(Say("a", output_tokens=9_000)) as provider:
        assert (await Chat("openai:gpt-5", provider.url).text("", "p")).value == "a"
        settings = ModelSettings(temperature=0.7, max_tokens=16)
        with pytest.raises(BadReply, match="cut off at 16"):
            await Chat("openai:gpt-4o", provider.url, settings=settings).text("", "p")
    assert provider.asked[1].body["temperature"] == 0.7


async def test_a_server_with_a_short_context_is_asked_for_less():
    def reply(asked):
        return Fail(400, "This model's maximum context length is 8192.") if asked.max_tokens > 8_100 else "a"

    with Provider(reply) as provider:
        assert (await Chat("openai:qwen3-8b", provider.url).text("", "p")).value == "a"


async def test_a_model_that_proves_to_reason_is_asked_again_with_room(runner):
    def reply(asked):
        return Say("ZEBRA" if asked.max_tokens > 9_000 else "", output_tokens=9_000)

    with Provider(reply) as provider:
        run = await runner(
            model="openai:unheard-of", base_url=provider.url, price=Price(input=2.5, output=10)
        )
        made = await run()
    assert (made.score, made.cost_usd) == (1, pytest.approx(provider.bill_usd))
