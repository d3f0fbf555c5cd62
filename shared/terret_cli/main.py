"""The `terret` command, put together from the groups in `commands`."""

import gc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from terret_cli.commands import agents, gate, ledger, operations, preferences, project, proposer, suites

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
"""The headings of `terret --help`, in the order in which a user meets them."""


class GroupedByPanel(TyperGroup):
    """Lists the commands in the order of `PANELS`."""

    def list_commands(self, ctx: Any) -> list[str]:
        """The commands' names."""
        return sorted(self.commands, key=self._panel_number)

    def _panel_number(self, name: str) -> int:
        return PANELS.index(vars(self.commands[name])["rich_help_panel"])


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"terret {version('terret')}")
        raise typer.Exit


def _global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def build() -> typer.Typer:
    """The whole command line."""
    app = typer.Typer(
        cls=GroupedByPanel,
        callback=_global_options,
        help="Governed self-improvement for AI agents. Try `terret demo`.",
        epilog="Exit status: 0 done; 1 the answer is no; 2 bad input or usage; 3 something is unavailable.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, which may be held-out cases
        rich_markup_mode="markdown",
    )
    for package in (project, proposer, gate, ledger, suites, agents, preferences, operations):
        app.add_typer(package.app)
    return app


def main() -> None:
    """Run the command that the arguments name."""
    gc.set_threshold(1_000_000)  # a large suite is millions of objects with no cycles
    build()(prog_name="terret")
