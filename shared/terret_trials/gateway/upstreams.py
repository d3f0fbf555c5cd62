"""The providers that calls are forwarded to, and the variables by which their clients find them."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from terret_trials.config import Price, Program, RunnerConfig


@dataclass(frozen=True)
class ProviderVariables:
    """The variables that one provider's clients read. The first address is that of its own SDK."""

    keys: tuple[str, ...]
    addresses: tuple[str, ...]
    default_url: str | None


PROVIDERS = {
    "openai": ProviderVariables(
        keys=("OPENAI_API_KEY",),
        addresses=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        default_url="https://api.openai.com/v1",
    ),
    "anthropic": ProviderVariables(
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        addresses=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        default_url="https://api.anthropic.com",
    ),
    "gemini": ProviderVariables(
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        addresses=("GOOGLE_GEMINI_BASE_URL",),
        default_url="https://generativelanguage.googleapis.com",
    ),
    "azure": ProviderVariables(
        keys=("AZURE_OPENAI_API_KEY",), addresses=("AZURE_OPENAI_ENDPOINT",), default_url=None
    ),
}
KEY_VARIABLES = tuple(key for provider in PROVIDERS.values() for key in provider.keys)


@dataclass(frozen=True)
class Upstream:
    """A provider's server, and the real key for it."""

    url: str
    key: str = field(repr=False)
    price: Price | None = None
    """What the user says that its models cost."""
    key_variable: str = ""
    address_variables: tuple[str, ...] = ()

    @property
    def origin(self) -> str:
        """The scheme, host and port."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    @property
    def host(self) -> str:
        """What errors call the server."""
        return urlsplit(self.url).hostname or ""


def listed_upstreams(env: Collection[str], price: Price | None = None) -> list[Upstream]:
    """An upstream for each provider's key in `env`, where this process has that key or a server's address."""
    upstreams = []
    for provider in PROVIDERS.values():
        addresses = [os.environ[name].strip() for name in provider.addresses if os.environ.get(name)]
        url = addresses[0] if addresses else provider.default_url
        listed = [name for name in provider.keys if name in env]
        present = [name for name in listed if os.environ.get(name)]
        if addresses and not present:
            present = listed[:1]  # a server of one's own may need no key
        if url:
            for name in present:
                key = os.environ.get(name, "").strip() or "unset"
                upstreams.append(Upstream(url, key, price, name, provider.addresses))
    return upstreams


def lists_key(program: Program) -> bool:
    """Whether a program's model calls are meant to pass through the gateway."""
    return program.gateway and program.is_local and any(key in program.env for key in KEY_VARIABLES)


def meters_agent(config: RunnerConfig) -> bool:
    """Whether the gateway sees what a runner's agent spends."""
    return lists_key(config) or (config.gateway and bool(config.model))


def meters_anything(config: RunnerConfig) -> bool:
    """Whether the gateway sees what a runner's agent or its scorer spends."""
    has_judge = config.gateway and config.scorer == "judge"
    return has_judge or meters_agent(config) or any(map(lists_key, config.programs))
