"""Guessing which variables the agent needs. Only their names are ever shown or written."""

import os
import re
from collections.abc import Collection

from terret_cli.adoption.repository import Repository
from terret_cli.project.variables import read_env_file
from terret_trials.gateway.upstreams import PROVIDERS

OTHER_NAMES = {"openai": "codex", "anthropic": "claude", "gemini": "google"}
"""Besides a provider's own name, a word that gives it away."""
READ_IN_CODE = re.compile(r"""(?:environ(?:\.get)?|getenv|process\.env)[.\[(]\s*["']?([A-Z][A-Z0-9_]+)""")
GIVEN_TO_EVERY_RUN = {"PATH", "HOME", "TMPDIR", "LANG", "PWD", "PYTHONPATH"}
PROPOSER_MODELS = {"ANTHROPIC_API_KEY": "anthropic:claude-sonnet-4-5", "OPENAI_API_KEY": "openai:gpt-4o"}


def find_variables(repository: Repository, texts: Collection[str]) -> list[str]:
    """The variables that are set, and that the code or a provider that it names would read.

    `texts` are the harness and the command, which may name a provider too.
    """
    available = {*os.environ, *read_env_file(repository.folder)}
    text = "\n".join([*repository.code.values(), *texts])
    named = [variables for name, variables in PROVIDERS.items() if _is_named(name, text)]
    likely = named or list(PROVIDERS.values())
    keys = {name for variables in likely for name in variables.keys}
    wanted = keys | {name for variables in likely for name in variables.addresses}
    wanted |= set(READ_IN_CODE.findall(text)) - GIVEN_TO_EVERY_RUN
    found = {name for name in wanted & available if not name.startswith("TERRET_")}
    if found.isdisjoint(keys):  # the trial then says that it is not set
        found |= {variables.keys[0] for variables in named}
    return sorted(found)


def choose_model(variables: Collection[str]) -> str | None:
    """A model for the proposer, from a provider that the agent already uses."""
    return next((model for key, model in PROPOSER_MODELS.items() if key in variables), None)


def _is_named(provider: str, text: str) -> bool:
    return any(word in text.lower() for word in (provider, OTHER_NAMES.get(provider, provider)))
