"""`terret parked`: the dead letters of each service."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from terret.services import SERVICES, ServiceName
from terret_cli.commands.base import Answer, command, fields
from terret_cli.console import table
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret.api.operations import ParkedMessage

app = typer.Typer(help="Messages that a service could not handle.", no_args_is_help=True)
AnyService = Annotated[ServiceName | None, typer.Argument(help="By default, all four.")]


@command(app, "list")
def list_parked(service: AnyService = None) -> Answer:
    """List them, with those that wait behind them."""
    with connect() as session:
        parked = {name: session.api.operations.parked(name) for name in _chosen(service)}
    return _answer(parked)


@command(app)
def retry(service: AnyService = None) -> Answer:
    """Try them again in order, and list those that remain."""
    with connect() as session:
        remaining = {name: session.api.operations.retry_parked(name) for name in _chosen(service)}
    return _answer(remaining, yes=not any(remaining.values()))


@command(app)
def discard(
    service: ServiceName,
    id: Annotated[int, typer.Argument(min=1, help="As `terret parked list` gives it.")],
    reason: Annotated[str, typer.Option(help="Why, for the record.")],
) -> Answer:
    """Give up on one for good, so that those behind it go on, and list those that remain."""
    from terret.api.operations import DiscardRequest

    request = DiscardRequest(reason=reason)
    with connect() as session:
        remaining = session.api.operations.discard_parked(service, id, request)
    answer = _answer({service: remaining})
    return Answer(answer.data, [f"Discarded message {id} of the {service}.", *answer.shown])


def _chosen(service: str | None) -> Sequence[str]:
    return [service] if service else SERVICES


def _answer(by_service: Mapping[str, Sequence["ParkedMessage"]], *, yes: bool = True) -> Answer:
    parked = [(service, message) for service, messages in by_service.items() for message in messages]
    data = [{"service": service, **fields(message)} for service, message in parked]
    rows = [
        (service, str(message.id), message.source, message.agent or "", message.reason)
        for service, message in parked
    ]
    shown = table(("service", "id", "source", "agent", "reason"), rows) if rows else "Nothing is parked."
    return Answer({"parked": data}, [shown], yes)
