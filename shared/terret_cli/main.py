import gc
import importlib
import pkgutil
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from terret_cli import commands

PANELS = (
    "Projects",
    "Improving",
    "Releasing",
    "Auditing",
    "Suites and results",
    "Agents",
    "Operating",
    "Hosting",
)


class InOrderOfUse(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(
            self.commands, key=lambda name: PANELS.index(vars(self.commands[name])["rich_help_panel"])
        )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"terret {version('terret')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def build() -> typer.Typer:
    app = typer.Typer(
        cls=InOrderOfUse,
        callback=_options,
        help="Governed self-improvement for AI agents. Try `terret demo`.",
        epilog="Exit status: 0 done; 1 the answer is no; 2 bad input or usage; 3 something is unavailable.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, which may be held-out cases
        rich_markup_mode="markdown",
    )
    for module in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
        if group := getattr(importlib.import_module(module.name), "app", None):
            app.add_typer(group)
    return app


def main() -> None:
    gc.set_threshold(1_000_000)  # a large suite is millions of objects with no cycles
    build()(prog_name="terret")
