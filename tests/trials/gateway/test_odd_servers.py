"""Replies as proxies and small servers give them, byte for byte."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from terret_trials.config import Price
from terret_trials.gateway.budget import Budget
from terret_trials.gateway.calls import ModelRequest
from terret_trials.gateway.forwarding import Forwarder
from terret_trials.gateway.meter import Meter
from terret_trials.gateway.prices import PriceList, Usage
from terret_trials.gateway.protocols import protocol_for
from terret_trials.gateway.upstreams import Upstream

CHAT = "/chat/completions"
A_DOLLAR_A_TOKEN = Price(input=0, output=1e6)
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def events(*documents):
    return "".join(f"data: {json.dumps(document)}\n\n" for document in documents)


def delta(**parts):
    return {"choices": [{"delta": parts}]}


async def reply_to(path, text, status=200, content_type="text/event-stream", **fields):
    """What a run gets from a server that gives this body. Its cost is its tokens of output."""

    async def answer(_):
        return web.Response(status=status, text=text, content_type=content_type)

    async with RawTestServer(answer) as server:
        upstream = Upstream(str(server.make_url("")), "key", A_DOLLAR_A_TOKEN)
        body = json.dumps(fields).encode()
        request = ModelRequest(upstream, protocol_for("POST", path), "POST", path, {}, body, fields)
        forwarder = Forwarder(upstream)
        async with Meter(Budget()) as meter:
            reply = await forwarder.send(request, meter)
        await forwarder.close()
    return reply


@pytest.mark.parametrize("text", ["<html>Down for maintenance</html>", ""])
async def test_a_page_in_place_of_a_reply_is_an_outage(text):
    reply = await reply_to(CHAT, text, content_type="text/html")
    assert (reply.outcome, reply.cost_usd) == ("outage", 0)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('{"detail":"Not Found"}', "misconfigured"),
        ("404 page not found\n", "misconfigured"),
        ("<html>404</html>", "misconfigured"),
        ("", "misconfigured"),
        ('{"error": {"message": "model \'x\' not found"}}', "refused"),
    ],
)
async def test_a_wrong_base_url_is_told_from_a_wrong_model(text, outcome):
    reply = await reply_to(CHAT, text, 404, "text/plain")
    assert reply.outcome == outcome
    assert ("Check the base URL" in reply.cause) == (outcome == "misconfigured")


async def test_a_reply_without_usage_costs_no_more_than_its_limit_allows():
    reply = await reply_to(CHAT, events(delta(content="word " * 100), STOP), stream=True, max_tokens=100)
    assert reply.cost_usd == 100


@pytest.mark.parametrize(
    ("path", "documents"),
    [
        (CHAT, [delta(reasoning_content="a" * 50)]),
        (CHAT, [delta(reasoning="a" * 50), {"error": {"message": "overloaded"}}]),
        ("/responses", [{"type": "response.output_text.delta", "delta": "a" * 50}]),
        (
            "/messages",
            [
                {"message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
                {"delta": {"thinking": "a" * 50}},
            ],
        ),
        (
            ":streamGenerateContent",
            [{"candidates": [{"content": {"parts": [{"text": "a" * 50, "thought": True}]}}]}],
        ),
    ],
)
async def test_a_stream_that_stops_short_is_charged_for_all_that_was_written(path, documents):
    reply = await reply_to(path.replace(":", "/m:"), events(*documents))
    assert (reply.outcome, reply.cost_usd) == ("outage", 50)


async def test_a_stream_that_is_not_labelled_is_read_as_one():
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 7}}
    shown = [delta(content="Hi."), STOP]
    reply = await reply_to(CHAT, events(*shown, usage), content_type="text/plain", stream=True)
    assert (reply.outcome, reply.cost_usd, reply.body.decode()) == ("answered", 7, events(*shown))


@pytest.mark.parametrize(("read", "written"), [(4_000, 1), (10, 2_000)])
def test_an_alias_gets_ceilings_that_hold_and_are_not_far_above_its_price(read, written):
    prices = PriceList("http://localhost:4000")
    prices.cost_usd("alias", Usage({"input_tokens": read, "output_tokens": written}, "gpt-4o"))
    most = Usage({"input_tokens": 4_000, "output_tokens": 1_000})
    assert 1 <= prices.ceiling_usd("alias", most) / prices.ceiling_usd("gpt-4o", most) < 4
