"""A project's `.env` file."""

import os
from pathlib import Path

from dotenv import dotenv_values

from terret.errors import Invalid
from terret_cli.project.config import Project
from terret_trials.gateway.upstreams import PROVIDERS

MODEL_VARIABLES = {name for provider in PROVIDERS.values() for name in (*provider.keys, *provider.addresses)}
"""What Terret itself reads: for the gateway, a `model` runner, a judge or the proposer."""


def read_env_file(folder: Path) -> dict[str, str]:
    """All that a folder's `.env` sets, or nothing if it has none."""
    path = folder / ".env"
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if any("\0" in f"{name}{value}" for name, value in values.items()):
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return {name: value for name, value in values.items() if value}


def variables_from_file(project: Project) -> dict[str, str]:
    """The variables that the project needs, that its `.env` has and that the shell does not set."""
    programs = [*project.runner.for_side("dev").programs, *project.runner.for_side("heldout").programs]
    needed = {
        *MODEL_VARIABLES,
        *project.proposer.env,
        *(name for program in programs for name in program.env),
    }
    found = read_env_file(project.folder)
    return {name: found[name] for name in needed & found.keys() if name not in os.environ}
