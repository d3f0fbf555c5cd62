"""How every command ends: one answer, for a person or as JSON, and an exit status."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError
from rich.console import RenderableType

from terret.errors import Invalid, Refused, TerretError, explain
from terret_cli.console import err, out, show

AgentOption = Annotated[
    str | None, typer.Option("--agent", envvar="TERRET_AGENT", help="The agent, outside a project folder.")
]
HarnessArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="By default, the project's harness.", show_default=False),
]
MarkdownOption = Annotated[
    bool,
    typer.Option("--markdown", help="Print a pull request's summary: only what an author may see."),
]
_JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
F = TypeVar("F", bound=Callable[..., "Answer"])


@dataclass(frozen=True)
class Answer:
    """What a command returns."""

    data: Any
    """What `--json` prints: a model, or plain data that may hold models."""
    shown: Sequence[RenderableType]
    """What a person sees, a line or a table each."""
    yes: bool = True
    """False gives the exit status 1."""


class Failure(Exception):
    """An error, with more fields for `--json` to print beside it."""

    def __init__(self, error: TerretError, **details: object) -> None:
        self.error = error
        self.details = details


def fields(reply: BaseModel) -> dict[str, Any]:
    """A reply as JSON data, with the fields that the service sent and no defaults added."""
    return reply.model_dump(mode="json", by_alias=True, exclude_unset=True)


def command(app: typer.Typer, name: str | None = None, panel: str | None = None) -> Callable[[F], F]:
    """Register a function that returns an `Answer`. It gains `--json`, and errors become exit statuses."""

    def register(function: F) -> F:
        @wraps(function)
        def run(as_json: bool, **arguments: Any) -> None:
            try:
                answer = function(**arguments)
            except OSError as error:
                cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
                raise _report(Invalid(cause), as_json) from None
            except ValidationError as error:  # an argument does not fit a request's body
                raise _report(Invalid(explain(error)), as_json) from None
            except Failure as failure:
                raise _report(failure.error, as_json, **failure.details) from None
            except TerretError as error:
                raise _report(error, as_json) from None
            if as_json:
                print(json.dumps(answer.data, default=_encode))
            else:
                show(out, *answer.shown)
            raise typer.Exit(0 if answer.yes else 1)

        flag = inspect.Parameter(
            "as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_JsonOption
        )
        parameters = [*inspect.signature(function).parameters.values(), flag]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {**function.__annotations__, "as_json": _JsonOption}
        app.command(name, rich_help_panel=panel)(run)
        return function

    return register


def _encode(value: object) -> object:
    return fields(value) if isinstance(value, BaseModel) else str(value)


def _report(error: TerretError, as_json: bool, **details: object) -> typer.Exit:
    status = _exit_status(error)
    show(err, f"terret: {error}")
    if as_json:
        print(json.dumps({"error": str(error), "status": status, **details}))
    return typer.Exit(status)


def _exit_status(error: TerretError) -> int:
    if isinstance(error, Refused):
        return 1
    if isinstance(error, Invalid):
        return 2
    return 3
