"""Calls to a chat model: OpenAI, Anthropic, or any server that speaks OpenAI's API."""

import asyncio
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from terret.errors import Invalid, TerretError, Unavailable, explain
from terret_trials.config import Price

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models import Model, ModelRequestParameters
    from pydantic_ai.usage import RequestUsage

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

PROVIDERS = ("openai", "anthropic")
MAX_TOKENS = 4_096


@dataclass(frozen=True)
class Reply(Generic[T]):
    """A model's answer, with its cost and its tokens."""

    value: T
    cost_usd: float
    """0 for a model whose price is not known. Where a budget holds, `Chat.check_price` comes first."""
    input_tokens: int
    output_tokens: int


class BadReply(TerretError):
    """The model refused, was cut off, or did not answer in the form asked. It was paid for all the same."""

    def __init__(self, cause: str, cost_usd: float = 0) -> None:
        super().__init__(cause)
        self.cost_usd = cost_usd


class Chat:
    """A model, named `openai:NAME` or `anthropic:NAME`. Keys come from the provider's usual variable.

    A call raises `BadReply`; `Unavailable` once its retries are spent, which heed Retry-After; or
    `Invalid` for a wrong key or name. No error quotes a prompt or a reply.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        price: Price | None = None,
        concurrency: int = 8,
        retries: int = 4,
        timeout_s: float = 600,
    ) -> None:
        self.name = model
        self._stated = price
        self._provider, _, self._model = model.partition(":")
        if self._provider not in PROVIDERS or not self._model:
            raise Invalid(
                f"The model {model!r} should read openai:NAME or anthropic:NAME. "
                "For another server that speaks OpenAI's API, use openai:NAME with base_url."
            )
        self._base_url = base_url or os.environ.get(f"{self._provider.upper()}_BASE_URL")
        variable = f"{self._provider.upper()}_API_KEY"
        self._key = os.environ.get(variable) or ("unset" if self._base_url else "")
        if not self._key:
            raise Invalid(f"The model {model} needs a key in {variable}, or a base_url that needs none.")
        self._turns = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._timeout_s = timeout_s

    @property
    def priced(self) -> bool:
        """Whether the model's price is stated or known."""
        return self.ceiling_usd("", 1) > 0 or self._stated is not None

    def check_price(self) -> None:
        """Raise `Invalid` where no price is known, so that no budget could bound a call."""
        self.ceiling_usd("")

    def ceiling_usd(self, text: str, max_tokens: int = MAX_TOKENS) -> float:
        """The most that one call with this much text can cost, since no token is shorter than a byte.

        Raises `Invalid` where that is not known. Only a server of the user's own is taken to be free.
        """
        from pydantic_ai.usage import RequestUsage

        most = self._price(RequestUsage(input_tokens=len(text.encode()) + 100, output_tokens=max_tokens))
        if most is None and (not self._base_url or _is_a_providers(self._base_url)):
            raise Invalid(
                f"No price is known for {self.name}, so no budget could bound its calls. Check the name, or "
                "state beside it the dollars for a million tokens: price = { input = 2.5, output = 10 }."
            )
        return most or 0

    async def text(self, instructions: str, prompt: str, max_tokens: int = MAX_TOKENS) -> Reply[str]:
        """Ask for a reply in plain text."""
        return await self._ask(instructions, prompt, max_tokens, None)

    async def typed(
        self, kind: type[M], instructions: str, prompt: str, max_tokens: int = MAX_TOKENS
    ) -> Reply[M]:
        """Ask for a reply in the form of the pydantic model `kind`."""
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition

        native = (await self.load()).profile.get("supports_json_schema_output")
        form = ModelRequestParameters(
            output_mode="native" if native else "prompted",
            output_object=OutputObjectDefinition(kind.model_json_schema(), kind.__name__),
        )
        reply = await self._ask(instructions, prompt, max_tokens, form)
        fenced = re.fullmatch(r"\s*```(?:json)?(.*)```\s*", reply.value, re.DOTALL)
        try:
            value = kind.model_validate_json(fenced[1] if fenced else reply.value)
        except ValidationError as error:
            raise BadReply(f"The reply is not in the form asked: {explain(error)}.", reply.cost_usd) from None
        return Reply(value, reply.cost_usd, reply.input_tokens, reply.output_tokens)

    async def close(self) -> None:
        """Close the connections to the provider."""
        if "_client" in vars(self):
            await self._client.client.close()  # type: ignore[attr-defined]

    async def _ask(
        self, instructions: str, prompt: str, max_tokens: int, form: "ModelRequestParameters | None"
    ) -> Reply[str]:
        response = await self._request(instructions, prompt, max_tokens, form)
        cost = self._price(response.usage) or 0
        if response.finish_reason == "error":
            raise Unavailable(f"{self.name} failed in the middle of a reply.")
        if response.finish_reason == "length":
            raise BadReply(f"The reply was cut off at {max_tokens:,} tokens.", cost)
        if response.finish_reason == "content_filter":
            raise BadReply("The model refused to answer.", cost)
        return Reply(response.text or "", cost, response.usage.input_tokens, response.usage.output_tokens)

    async def _request(
        self, instructions: str, prompt: str, max_tokens: int, form: "ModelRequestParameters | None"
    ) -> "ModelResponse":
        model = await self.load()
        from pydantic_ai import exceptions as errors
        from pydantic_ai.direct import model_request
        from pydantic_ai.messages import ModelRequest

        messages = [ModelRequest.user_text_prompt(prompt, instructions=instructions or None)]
        try:
            async with self._turns:
                return await model_request(
                    model,
                    messages,
                    model_settings={"max_tokens": max_tokens, "timeout": self._timeout_s},
                    model_request_parameters=form,
                    instrument=False,  # a span would hold the prompt
                )
        except errors.ModelContextWindowExceededError:
            raise BadReply(f"The prompt is too long for {self.name}.") from None
        except errors.ContentFilterError:
            raise BadReply("The model refused to answer.") from None
        except errors.ModelQuotaExceededError:
            raise Unavailable(f"The account's quota for {self.name} is spent.") from None
        except errors.ModelHTTPError as error:
            if error.status_code in (408, 409, 429) or error.status_code >= 500:
                raise Unavailable(f"{self.name} keeps answering {error.status_code}.") from None
            hint = {
                401: "Check the key.",
                402: "Check the account.",
                403: "Check the key.",
                404: "Check its name and base_url.",
            }
            raise Invalid(
                f"{self.name} refuses the request with status {error.status_code}. "
                + hint.get(error.status_code, "Check that the server supports it.")
            ) from None
        except (errors.ModelAPIError, errors.UnexpectedModelBehavior) as error:
            raise Unavailable(f"{self.name} gives no answer ({type(error).__name__}).") from None

    async def load(self) -> "Model":
        """The provider's client, made in a thread on first use.

        Importing the provider's library takes seconds, in which a worker must go on answering.
        """
        return vars(self).get("_client") or await asyncio.to_thread(lambda: self._client)

    @cached_property
    def _client(self) -> "Model":
        if self._provider == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            anthropic = AsyncAnthropic(api_key=self._key, base_url=self._base_url, max_retries=self._retries)
            return AnthropicModel(self._model, provider=AnthropicProvider(anthropic_client=anthropic))
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        openai = AsyncOpenAI(api_key=self._key, base_url=self._base_url, max_retries=self._retries)
        return OpenAIChatModel(self._model, provider=OpenAIProvider(openai_client=openai))

    def _price(self, usage: "RequestUsage") -> float | None:
        if self._stated:
            return (usage.input_tokens * self._stated.input + usage.output_tokens * self._stated.output) / 1e6
        from genai_prices import calc_price

        for provider in ({"provider_api_url": self._base_url or ""}, {"provider_id": self._provider}, {}):
            try:
                return float(calc_price(usage, self._model, **provider).total_price)  # type: ignore[call-overload]
            except LookupError:
                continue
        return None


def _is_a_providers(url: str) -> bool:
    from genai_prices.data_snapshot import get_snapshot

    return any(re.match(provider.api_pattern, url) for provider in get_snapshot().providers)
