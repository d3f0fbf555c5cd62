"""API tokens. Services read their hashes from a file, and see a change to it at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from terret.errors import Invalid, NotFound, explain
from terret_cli.commands.base import Answer, command
from terret_cli.project.state import FileLock, StateFolder
from terret_cli.render.console import table

if TYPE_CHECKING:
    from terret_runtime.web.principals import Token

app = typer.Typer()
app.add_typer(
    tokens := typer.Typer(no_args_is_help=True),
    name="token",
    help="Create, list and revoke API tokens.",
    rich_help_panel="Operating",
)
FileOption = Annotated[
    Path | None, typer.Option(help="A deployment's tokens file. By default, this project's.")
]


@command(tokens)
def create(
    name: Annotated[str, typer.Argument(help="Its holder. Tokens with one name are one person.")],
    role: Annotated[
        list[str], typer.Option(help="operator, author, reviewer, auditor, inspector or agent. Repeatable.")
    ],
    agent: Annotated[str | None, typer.Option(help="Limit it to this agent.")] = None,
    machine: Annotated[bool, typer.Option("--machine", help="Its holder is a program.")] = False,
    file: FileOption = None,
) -> Answer:
    """Make a token. It is shown once, and only its hash is kept."""
    from terret_runtime.web.principals import Token, hash_token, new_secret

    secret = new_secret()
    holder = {"name": name, "roles": role, "agent": agent, "machine": machine, "single_operator": not file}
    with _editing(file) as known:
        known.append(token := Token.model_validate(holder | {"sha256": hash_token(secret)}))
    return Answer(_described(token) | {"token": secret}, [secret])


@command(tokens, "list")
def list_tokens(file: FileOption = None) -> Answer:
    """List the tokens that `create` has made."""
    with _editing(file) as known:
        rows = [(one.id, one.name, ", ".join(sorted(one.roles)), one.agent or "any") for one in known]
        return Answer(
            {"tokens": list(map(_described, known))}, [table(["id", "name", "roles", "agent"], rows)]
        )


@command(tokens)
def revoke(which: Annotated[str, typer.Argument(metavar="ID|NAME")], file: FileOption = None) -> Answer:
    """Revoke one token, or all of one holder's."""
    with _editing(file) as known:
        if not (revoked := [one for one in known if which.lower() in (one.id, one.name)]):
            raise NotFound(f"No token has the id or name {which!r}. See `terret token list`.")
        known[:] = [one for one in known if one not in revoked]
    return Answer(
        {"revoked": [one.id for one in revoked]}, [f"Revoked {one.id} of {one.name}." for one in revoked]
    )


def _described(token: "Token") -> dict[str, Any]:
    return {"id": token.id, **token.model_dump(mode="json", exclude={"sha256"})}


@contextmanager
def _editing(file: Path | None) -> Iterator[list["Token"]]:
    from pydantic import ValidationError

    from terret_cli.credentials import write_private
    from terret_runtime.web.principals import TOKENS

    if file is None:
        (state := StateFolder.near(Path.cwd())).create()
        file = state.tokens
    with FileLock(file.with_name(f".{file.name}.lock")).held():
        try:
            before = TOKENS.validate_json(file.read_bytes()) if file.exists() else []
        except ValidationError as error:
            raise Invalid(f"{file}: {explain(error)}") from None
        try:
            yield (after := list(before))
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        if after != before:
            write_private(file, TOKENS.dump_json(after, indent=2).decode())
