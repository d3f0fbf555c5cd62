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
UNSEEN_INPUT = re.compile(
    rb'"(?:image_url|file_id|file_url|file_data|fileData|inlineData|inline_data|cachedContent|media_type'
    rb'|previous_response_id|conversation|googleSearch|web_search_options)":\s*(?!null|\s)'
    rb'|"type":\s*"(?:url|web_search|web_fetch|file_search|mcp|code_interpreter|code_execution)'
)
"""Signs that the model will read more than the request's own text, and so perhaps its whole context."""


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
    """The most tokens that a request's own text can be, since no token is shorter than a byte."""
    return len(request.body) + (TOOL_FRAMING_TOKENS if request.fields.get("tools") else FRAMING_TOKENS)
