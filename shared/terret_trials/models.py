"""Calls to a chat model: OpenAI, Anthropic, or any server that speaks OpenAI's API."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar, cast

from pydantic import BaseModel, ValidationError

from terret.errors import Invalid, TerretError, Unavailable, explain
from terret_trials.config import ModelSettings, Price
from terret_trials.gateway import calls
from terret_trials.gateway.meter import running_meter
from terret_trials.gateway.outcomes import REFUSED_PROMPT, TOO_MUCH_OUTPUT
from terret_trials.gateway.prices import PriceList, UnknownPrice, Usage
from terret_trials.gateway.protocols import ChatCompletions, Messages
from terret_trials.gateway.upstreams import PROVIDERS, Upstream

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import Model, ModelRequestParameters
    from pydantic_ai.settings import ModelSettings as RequestSettings

    from terret_trials.gateway.server import Gateway

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

PROTOCOLS = {"openai": ChatCompletions(), "anthropic": Messages()}
ANTHROPIC_VERSION_WITH_SAMPLING = "2023-06-01"
"""The later version of that API takes no temperature, so its client would leave it out."""
MAX_TOKENS = 4_096
REASONING_MAX_TOKENS = 32_000
"""A model that reasons spends much of its output before it answers."""
REASONING_MODELS = re.compile(
    r"(^|/)o\d|gpt-[5-9]|gpt-oss|gemini-(2\.5|[3-9])|grok-[4-9]|qwen3|qwq|magistral|\br1\b|reason|think",
    re.IGNORECASE,
)

_received: ContextVar[list[calls.Reply]] = ContextVar("received")
"""The provider's replies to the call that a task is making, with the fields that the SDKs drop."""


Role = Literal["system", "user", "assistant"]


class Turn(NamedTuple):
    """One message of a conversation."""

    role: Role
    text: str


Prompt = str | Sequence[Turn]
"""The user's one message, or a conversation."""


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

    def __init__(self, cause: str, cost_usd: float = 0, text: str = "") -> None:
        super().__init__(cause)
        self.cost_usd = cost_usd
        self.text = text
        """What it had written when it was cut off."""


class BrokenReply(Unavailable):
    """The provider failed in the middle of a reply, which may have been paid for."""

    def __init__(self, cause: str, cost_usd: float) -> None:
        super().__init__(cause)
        self.cost_usd = cost_usd


class Chat:
    """A model, named `openai:NAME` or `anthropic:NAME`. Keys come from the provider's usual variable.

    A call raises `BadReply`; `Unavailable` once its retries are spent, which heed Retry-After; or
    `Invalid` for a wrong key or name. No error quotes a prompt or a reply.
    With a `gateway`, each call is charged to the meter that its task has entered.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        price: Price | None = None,
        settings: ModelSettings | None = None,
        gateway: "Gateway | None" = None,
        concurrency: int = 8,
        retries: int = 4,
        timeout_s: float = 600,
    ) -> None:
        self.name = model
        self._provider, _, self._model = model.partition(":")
        if self._provider not in PROTOCOLS or not self._model:
            raise Invalid(
                f"The model {model!r} should read openai:NAME or anthropic:NAME. "
                "For another server that speaks OpenAI's API, use openai:NAME with base_url."
            )
        provider = PROVIDERS[self._provider]
        base_url = base_url or os.environ.get(provider.addresses[0])
        key = os.environ.get(provider.keys[0]) or ("unset" if base_url else "")
        if not key:
            raise Invalid(
                f"The model {model} needs a key in {provider.keys[0]}, or a base_url that needs none."
            )
        self._upstream = Upstream(base_url or str(provider.default_url), key, price)
        self._prices = PriceList(self._upstream.url, price)
        self._settings = settings or ModelSettings()
        self._reasons = bool(self._settings.thinking or REASONING_MODELS.search(self._model))
        self._gateway = gateway
        self._turns = asyncio.Semaphore(concurrency)
        self._retries = retries
        self._timeout_s = timeout_s

    @property
    def priced(self) -> bool:
        """Whether the model's price is stated or known."""
        return self._prices.knows(self._model)

    @property
    def max_tokens(self) -> int:
        """The limit on a reply, where a call sets none."""
        return self._settings.max_tokens or (REASONING_MAX_TOKENS if self._reasons else MAX_TOKENS)

    def check_price(self) -> None:
        """Raise `Invalid` where no price is known, so that no budget could bound a call."""
        self.ceiling_usd("")

    def ceiling_usd(self, text: str, max_tokens: int | None = None) -> float:
        """The most that one call with this much text can cost, since no token is shorter than a byte.

        Raises `Invalid` where that is not known. Only a server on loopback is taken to be free.
        """
        tokens = {"input_tokens": len(text.encode()) + 100, "output_tokens": max_tokens or self.max_tokens}
        try:
            return self._prices.ceiling_usd(self._model, Usage(tokens))
        except UnknownPrice:
            raise UnknownPrice(self.name) from None

    async def text(self, instructions: str, prompt: Prompt, max_tokens: int | None = None) -> Reply[str]:
        """Ask for a reply in plain text."""
        return await self._ask(instructions, prompt, max_tokens, None)

    async def typed(
        self, kind: type[M], instructions: str, prompt: str, max_tokens: int | None = None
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
        self, instructions: str, prompt: Prompt, max_tokens: int | None, form: "ModelRequestParameters | None"
    ) -> Reply[str]:
        limit = max_tokens or self.max_tokens
        received: list[calls.Reply] = []
        _received.set(received)
        try:
            response = await self._request(instructions, prompt, limit, form)
        except (BadReply, Invalid) as error:
            if self._asked_too_much(received, limit):
                return await self._ask(instructions, prompt, limit // 2, form)
            if isinstance(error, BadReply):
                error.cost_usd = self._checked_cost(received, instructions + str(prompt))
            raise
        except Unavailable:
            self._checked_cost(received, instructions + str(prompt))
            raise
        cost = self._checked_cost(received, instructions + str(prompt))
        if response.finish_reason == "length":
            self._reasons |= _has_reasoned(response)
            if self._gateway and (max_tokens or self.max_tokens) > limit:  # its meter bounds a second call
                second = await self._ask(instructions, prompt, max_tokens, form)
                return replace(second, cost_usd=cost + second.cost_usd)
            raise BadReply(f"The reply was cut off at {limit:,} tokens.", cost, response.text or "")
        if response.finish_reason == "content_filter":
            raise BadReply("The model refused to answer.", cost)
        return Reply(response.text or "", cost, response.usage.input_tokens, response.usage.output_tokens)

    def _asked_too_much(self, received: list[calls.Reply], limit: int) -> bool:
        """Whether the server refused the room that is given for reasoning, as a small one does."""
        if self._settings.max_tokens or limit <= MAX_TOKENS or not received:
            return False
        return received[-1].status == 400 and TOO_MUCH_OUTPUT.search(received[-1].body) is not None

    def _checked_cost(self, received: list[calls.Reply], text: str) -> float:
        """What the last reply cost. Raises `BrokenReply` if it came with the status 200, and yet failed."""
        if not received or received[-1].status >= 300:
            return 0
        reply = received[-1]
        protocol = PROTOCOLS[self._provider]
        reply.read(protocol)
        cost = self._prices.cost_usd(self._model, reply.usage(protocol, len(text.encode())))
        if reply.outcome == "outage":
            raise BrokenReply(f"{self.name} failed in the middle of a reply.", cost)
        return cost

    async def _request(
        self, instructions: str, prompt: Prompt, max_tokens: int, form: "ModelRequestParameters | None"
    ) -> "ModelResponse":
        model = await self.load()
        from pydantic_ai import exceptions as errors
        from pydantic_ai.direct import model_request

        messages = _messages(instructions, [Turn("user", prompt)] if isinstance(prompt, str) else prompt)
        settings = self._settings.model_dump(mode="json", exclude_none=True)
        settings |= {"max_tokens": max_tokens, "timeout": self._timeout_s}
        try:
            async with self._turns, self._credentials() as headers:
                return await model_request(
                    model,
                    messages,
                    model_settings=cast("RequestSettings", settings | {"extra_headers": headers}),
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
            if REFUSED_PROMPT.search(str(error.body)):
                raise BadReply("The provider refused the prompt.") from None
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

    @asynccontextmanager
    async def _credentials(self) -> AsyncIterator[dict[str, str]]:
        """The headers by which the gateway knows one call's run."""
        if not self._gateway:
            yield {}
            return
        with await self._gateway.open_slot([self._upstream]) as slot:
            slot.meter = running_meter()
            (key,) = slot.keys
            yield {"X-Api-Key": key} if self._provider == "anthropic" else {"Authorization": f"Bearer {key}"}

    async def load(self) -> "Model":
        """The provider's client, made in a thread on first use.

        Importing the provider's library takes seconds, in which a worker must go on answering.
        """
        if self._gateway:
            await self._gateway.start()
        return vars(self).get("_client") or await asyncio.to_thread(lambda: self._client)

    @cached_property
    def _client(self) -> "Model":
        options: dict[str, Any] = {
            "api_key": self._upstream.key,
            "base_url": self._gateway.url_for(self._upstream) if self._gateway else self._upstream.url,
            "max_retries": self._retries,
        }
        # The gateway is on this machine, whatever proxy the provider is reached by.
        http: dict[str, Any] = {"event_hooks": {"response": [_keep_reply]}, "trust_env": not self._gateway}
        if self._provider == "anthropic":
            import anthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            if self._settings.model_dump(include={"temperature", "top_p", "top_k"}, exclude_none=True):
                options["default_headers"] = {"anthropic-version": ANTHROPIC_VERSION_WITH_SAMPLING}
            claude = anthropic.AsyncAnthropic(
                http_client=anthropic.DefaultAsyncHttpxClient(**http), **options
            )
            return AnthropicModel(self._model, provider=AnthropicProvider(anthropic_client=claude))
        import openai
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        client = openai.AsyncOpenAI(http_client=openai.DefaultAsyncHttpxClient(**http), **options)
        return OpenAIChatModel(self._model, provider=OpenAIProvider(openai_client=client))


def _messages(instructions: str, turns: Sequence[Turn]) -> "list[ModelMessage]":
    """System turns follow the instructions, since not every provider takes one later on."""
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart

    system = [instructions, *(turn.text for turn in turns if turn.role == "system")]
    all_instructions = "\n\n".join(filter(None, system)) or None
    messages: list[ModelMessage] = []
    for turn in turns:
        if turn.role == "user":
            messages.append(ModelRequest.user_text_prompt(turn.text, instructions=all_instructions))
        elif turn.role == "assistant":
            messages.append(ModelResponse([TextPart(turn.text)]))
    return messages


async def _keep_reply(response: Any) -> None:
    reply = calls.Reply(response.status_code, response.headers)
    reply.add(await response.aread())
    _received.get().append(reply)


def _has_reasoned(response: "ModelResponse") -> bool:
    """Whether a model that was cut off had spent its output on reasoning."""
    text = response.text or ""
    return bool(response.thinking or response.usage.details.get("reasoning_tokens") or not text.strip())
