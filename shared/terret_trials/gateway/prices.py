"""What a call cost, and the most that one can cost, from the `genai-prices` package or the user's word."""

import contextlib
import ipaddress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from terret.errors import Invalid
from terret_trials.config import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

Tokens = dict[str, Any]
"""Counts under the names that `genai-prices` gives them, such as `input_tokens` and `cache_read_tokens`."""

USUAL_CONTEXT_TOKENS = 128_000
DEAREST_OUTPUT = 10
"""A token of output is taken to cost from one to this many times what a token of input does."""


class Usage(NamedTuple):
    """What a reply says of its own cost."""

    tokens: Tokens
    model: str | None = None
    cost_usd: float | None = None
    service_tier: str | None = None


class UnknownPrice(Invalid):
    """No budget could bound a call to this model."""

    def __init__(self, model: str) -> None:
        super().__init__(
            f"No price is known for {model}, so no budget could bound its calls. Check the name, or "
            "state beside it the dollars for a million tokens: price = { input = 2.5, output = 10 }."
        )


class PriceList:
    """The prices at one server. A stated price wins, then the reply's own, then a published one."""

    def __init__(self, url: str, stated: Price | None = None) -> None:
        self._url = url
        self._stated = stated
        self._is_local = _is_loopback(urlsplit(url).hostname or "")
        self._implied: dict[str, Price] = {}
        """For a name whose replies cost more than is published for it, as a proxy's alias does."""

    def knows(self, model: str) -> bool:
        """Whether the model's price is stated or published."""
        return bool(self._stated or self._listing(model))

    def context_tokens(self, model: str) -> int:
        """The most tokens that the model can read."""
        listing = self._listing(model)
        return (listing.context_window if listing else None) or USUAL_CONTEXT_TOKENS

    def ceiling_usd(self, model: str, most: Usage) -> float:
        """The price of a call's largest possible usage. Raises `UnknownPrice`, except on loopback."""
        usd = self._listed_usd(model, most)
        if usd is None and not self._is_local:
            raise UnknownPrice(model)
        implied = self._implied.get(model)
        return max(usd or 0, _at_price(implied, most.tokens) if implied else 0)

    def cost_usd(self, model: str, usage: Usage) -> float:
        """What a call that asked for this model cost."""
        if self._stated:
            return _at_price(self._stated, usage.tokens)
        as_asked = self._listed_usd(model, usage) or 0
        cost_usd = usage.cost_usd
        if cost_usd is None and usage.model and self._listing(usage.model) is not self._listing(model):
            cost_usd = self._listed_usd(usage.model, usage)
        if cost_usd is None:
            return as_asked
        if cost_usd > 1.01 * as_asked:
            self._note_dearer(model, usage.tokens, cost_usd)
        return cost_usd

    def _note_dearer(self, model: str, tokens: Tokens, cost_usd: float) -> None:
        """Keep the highest prices of input and of output that could have led to this cost."""
        read = max(1, tokens.get("input_tokens", 0) - tokens.get("cache_read_tokens", 0))
        written = tokens.get("output_tokens", 0)
        self._implied[model] = Price(
            input=1e6 * cost_usd / (read + written),
            output=1e6 * cost_usd / (read / DEAREST_OUTPUT + written),
        )

    def _listed_usd(self, model: str, usage: Usage) -> float | None:
        if self._stated:
            return _at_price(self._stated, usage.tokens)
        from genai_prices import Usage as Counts

        found = _find(self._url, model)
        if not found:
            return None
        provider, listing = found
        tier = {"service_tier": usage.service_tier} if usage.service_tier else None
        try:
            price = listing.calc_price(Counts(**usage.tokens), provider, price_context=tier)
        except ValueError:  # some servers' details add up to more than their totals
            totals = {name: usage.tokens.get(name, 0) for name in ("input_tokens", "output_tokens")}
            price = listing.calc_price(Counts(**totals), provider, price_context=tier)
        return float(price.total_price)

    def _listing(self, model: str) -> "ModelInfo | None":
        found = _find(self._url, model)
        return found[1] if found else None


@lru_cache(maxsize=256)
def _find(url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """The model's listing at this server, or else at the provider that its name tells of."""
    from genai_prices.data_snapshot import get_snapshot

    bare_name = model.rpartition("/")[2]
    for name, provider, address in ((model, None, url), (model, "litellm", None), (bare_name, None, None)):
        with contextlib.suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, provider, address)
    return None


def _at_price(price: Price, tokens: Tokens) -> float:
    input_tokens = float(tokens.get("input_tokens", 0))
    output_tokens = float(tokens.get("output_tokens", 0))
    return (input_tokens * price.input + output_tokens * price.output) / 1e6


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
