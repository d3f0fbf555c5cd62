"""Guessing which variables the agent needs. Only their names are ever shown or written."""

import os
import re
from collections.abc import Collection

from terret_cli.adoption.repository import Repository
from terret_cli.project.variables import read_env_file

PROVIDERS = {
    "openai|codex": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic|claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "gemini|google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
}
"""The variables that a provider's own client reads, by the words that give it away."""
READ_IN_CODE = re.compile(r"""(?:environ(?:\.get)?|getenv|process\.env)[.\[(]\s*["']?([A-Z][A-Z0-9_]+)""")
GIVEN_TO_EVERY_RUN = {"PATH", "HOME", "TMPDIR", "LANG", "PWD", "PYTHONPATH"}
PROPOSER_MODELS = {"ANTHROPIC_API_KEY": "anthropic:claude-sonnet-4-5", "OPENAI_API_KEY": "openai:gpt-4o"}


def find_variables(repository: Repository, texts: Collection[str]) -> list[str]:
    """The variables that are set, and that the code or a provider that it names would read.

    `texts` are the harness and the command, which may name a provider too.
    """
    available = available_variables(repository)
    text = "\n".join([*repository.code.values(), *texts])
    named = [names for words, names in PROVIDERS.items() if re.search(words, text, re.IGNORECASE)]
    wanted = {name for names in named or PROVIDERS.values() for name in names}
    wanted |= set(READ_IN_CODE.findall(text)) - GIVEN_TO_EVERY_RUN
    found = {name for name in wanted & available if not name.startswith("TERRET_")}
    has_key = any(name in found for key, *others in PROVIDERS.values() for name in (key, *others))
    return sorted(found if has_key else found | {key for key, *_ in named})


def available_variables(repository: Repository) -> set[str]:
    """The names that the shell or `.env` sets."""
    return {*os.environ, *read_env_file(repository.folder)}


def choose_model(variables: Collection[str]) -> str | None:
    """A model for the proposer, from a provider that the agent already uses."""
    return next((model for key, model in PROPOSER_MODELS.items() if key in variables), None)
