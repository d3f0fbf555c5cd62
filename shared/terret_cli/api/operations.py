"""The routes that every service has."""

from terret.api.operations import DiscardRequest, FeedPositions, ParkedMessage, Problem, Rebuilt
from terret.errors import Unavailable
from terret_cli.api.transport import NotServed, Transport, announced_if_slow
from terret_cli.console import err, show
from terret_cli.waiting import wait_until


class OperationsApi:
    """Feeds, problems, parked messages and rebuilding, of any service."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def feeds(self, service: str, role: str = "operator") -> FeedPositions:
        """Where the service stands in each feed."""
        return self._transport.get(role, f"/{service}/v1/feeds", FeedPositions)

    def problems(self, service: str) -> list[Problem]:
        """What is wrong, and how to mend it."""
        return self._transport.get("operator", f"/{service}/v1/problems", list[Problem])

    def parked(self, service: str) -> list[ParkedMessage]:
        """The messages that could not be handled, and those that wait behind them."""
        return self._transport.get("operator", f"/{service}/v1/parked", list[ParkedMessage])

    def retry_parked(self, service: str) -> list[ParkedMessage]:
        """Try the parked messages again. Gives those that remain."""
        return self._transport.post("operator", f"/{service}/v1/parked/retry", list[ParkedMessage])

    def discard_parked(self, service: str, id: int, body: DiscardRequest) -> list[ParkedMessage]:
        """Give up on one parked message. Gives those that remain."""
        path = f"/{service}/v1/parked/{id}/discard"
        return self._transport.post("operator", path, list[ParkedMessage], body)

    def rebuild(self, service: str) -> Rebuilt:
        """Make the projections again from the log."""
        return self._transport.post("operator", f"/{service}/v1/projections/rebuild", Rebuilt)

    def wait_for_delivery(self, owner: str, *, to: str, role: str) -> None:
        """Wait until the service `to` has taken in all that `owner` has logged for it.

        Where that service is out of this command's reach, what the owner has done stands all the same.
        """
        logged = self.feeds(owner, role).logged[to]
        behind = f"The {owner} has stored this, but the {to} has yet to take it in."

        def has_caught_up() -> bool:
            return self.feeds(to, role).received.get(owner, 0) >= logged

        with announced_if_slow(f"{behind} Waiting…"):
            try:
                if not wait_until(has_caught_up, self._transport.patience_s):
                    raise Unavailable(behind)
            except NotServed as error:
                show(err, f"The {owner} has stored this, and the {to} was not asked whether it has. {error}")
