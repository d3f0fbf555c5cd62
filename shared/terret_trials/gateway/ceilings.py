"""The most that a request can cost, and the limit on output that makes one fit a budget."""

import re
from typing import NamedTuple

from terret_trials.gateway.budget import Budget
from terret_trials.gateway.calls import ModelRequest
from terret_trials.gateway.prices import PriceList, Usage

FRAMING_TOKENS = 100
TOOL_FRAMING_TOKENS = 2_000
"""Providers add instructions of their own to a request that has tools."""
MOST_OUTPUT_TOKENS = 128_000
"""Taken for a request that sets no limit, where the model's context is no smaller."""
ADDED_LIMITS = (16_384, 4_096, 1_024)
NOT_A_SCHEMA = rb'\s*+(?!null|\{\s*"(?:type|title|description|default|anyOf|\$ref)")'
UNSEEN_INPUT = re.compile(
    rb'"(?:(?:file_id|file_url|file_data|fileData|cachedContent|previous_response_id|conversation'
    rb'|googleSearch|web_search_options)":' + NOT_A_SCHEMA + rb'|mime_?[tT]ype":\s*"(?:video|application/pdf)'
    rb'|type":\s*"(?:document|web_search|web_fetch|file_search|mcp|code_interpreter|code_execution))'
)
"""Signs that the model will read more than the request's own text, and so perhaps its whole context."""
IMAGE = re.compile(rb'"(?:type":\s*"(?:image|image_url|input_image)"|mime_?[tT]ype":\s*"image/)')
IMAGE_DATA = re.compile(rb'(?:;base64,|"data":\s*")[\w+/=-]{1000,}')
IMAGE_TOKENS = 12_000
IMAGE_TOKENS_OF_4O_MINI = 50_000
"""That model counts each tile of an image many times over."""


class BoundedRequest(NamedTuple):
    """A request that is ready to send, and the most that it can cost."""

    request: ModelRequest
    ceiling_usd: float
    added_limit: int | None = None


def fit(request: ModelRequest, prices: PriceList, budget: Budget) -> BoundedRequest:
    """Bound a request's cost. One with no limit on output gets a limit only if it would not fit without."""
    assert request.protocol
    limit = request.protocol.output_limit(request.fields)
    if limit is not None:
        return BoundedRequest(request, ceiling_usd(request, prices, limit))
    most = min(MOST_OUTPUT_TOKENS, prices.context_tokens(request.model))
    unlimited_usd = ceiling_usd(request, prices, most)
    if unlimited_usd <= max(0, budget.free_usd):
        return BoundedRequest(request, unlimited_usd)
    limits = [limit for limit in ADDED_LIMITS if limit < most]
    fitting = (limit for limit in limits if ceiling_usd(request, prices, limit) <= budget.left_usd)
    return with_limit(request, prices, next(fitting, ADDED_LIMITS[-1]))


def with_limit(request: ModelRequest, prices: PriceList, limit: int) -> BoundedRequest:
    """The request with a limit on output that the gateway has added."""
    assert request.protocol
    limited = request.with_fields(request.protocol.with_output_limit(request.fields, limit))
    return BoundedRequest(limited, ceiling_usd(request, prices, limit), limit)


def ceiling_usd(request: ModelRequest, prices: PriceList, output_tokens: int) -> float:
    """The most that a request can cost with so much output, if all its input is also written to a cache."""
    assert request.protocol
    most_input = input_tokens(request)
    if UNSEEN_INPUT.search(request.body):
        most_input = prices.context_tokens(request.model)
    tokens = {
        "input_tokens": most_input,
        "cache_write_tokens": most_input,
        "output_tokens": output_tokens * request.protocol.choices(request.fields),
    }
    if b'"1h"' in request.body:
        tokens["cache_write_1h_tokens"] = most_input
    tier = request.fields.get("service_tier")
    return prices.ceiling_usd(request.model, Usage(tokens, service_tier=_dearest_tier(tier)))


def _dearest_tier(asked: object) -> str | None:
    """The tier that a request may be served in. With `auto`, that is the account's choice."""
    return "priority" if asked == "auto" else asked if isinstance(asked, str) else None


def input_tokens(request: ModelRequest) -> int:
    """The most tokens that a request's own text and images can be. No token is shorter than a byte."""
    tokens = len(request.body) + (TOOL_FRAMING_TOKENS if request.fields.get("tools") else FRAMING_TOKENS)
    if images := IMAGE.findall(request.body):
        each = IMAGE_TOKENS_OF_4O_MINI if "4o-mini" in request.model else IMAGE_TOKENS
        tokens += each * len(images) - sum(map(len, IMAGE_DATA.findall(request.body)))
    return tokens
