"""The ledger's routes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import quote

from terret.api.ledger import (
    ChainHealth,
    ChangePage,
    ChangeTrace,
    EntryPage,
    Erasure,
    ErasureRequest,
    ExceptionPage,
    Frontier,
    Keys,
    LiveVersion,
    Page,
    VersionDiff,
)
from terret_cli.api.transport import Transport

LEDGER = "/ledger/v1"
AGENT = "/ledger/v1/agents/{agent}"
PAGE_SIZE = 1_000

P = TypeVar("P", bound=Page)
Item = TypeVar("Item")
Filter = str | bool | None


class LedgerApi:
    """The live harness, the history and its proofs. A list is read page by page, up to its `limit`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def live(self, at: str | None = None, role: str = "agent") -> LiveVersion:
        """The harness that is live, or that was at some time."""
        return self._transport.get(role, f"{AGENT}/live", LiveVersion, at=at)

    def unreviewed(self) -> VersionDiff:
        """What has gone live since an independent person last approved a release."""
        return self._transport.get("auditor", f"{AGENT}/unreviewed", VersionDiff)

    def entries(self, after: int | None, limit: int | None, **filters: Filter) -> EntryPage:
        """The entries that match."""
        return self._read_pages("entries", EntryPage, lambda page: page.entries, after, limit, filters)

    def changes(self, after: int | None, limit: int | None, **filters: Filter) -> ChangePage:
        """The changes that match."""
        return self._read_pages("changes", ChangePage, lambda page: page.changes, after, limit, filters)

    def exceptions(self, **filters: Filter) -> ExceptionPage:
        """The breaches of the controls that match."""
        return self._read_pages(
            "exceptions", ExceptionPage, lambda page: page.exceptions, None, None, filters
        )

    def change(self, id: str, agent: str | None) -> ChangeTrace:
        """A change with its diff and every entry about it."""
        path = f"{LEDGER}/changes/{quote(id, safe='')}"
        return self._transport.get("auditor", path, ChangeTrace, agent=agent)

    def verify(self) -> ChainHealth:
        """Have the service check its own tables."""
        return self._transport.post("auditor", f"{LEDGER}/verification", ChainHealth)

    def checkpoint(self) -> str:
        """The newest checkpoint, as a signed note."""
        return self._transport.send("auditor", "GET", f"{LEDGER}/checkpoint").decode()

    def keys(self) -> Keys:
        """The keys that verify checkpoints."""
        return self._transport.get("auditor", f"{LEDGER}/keys", Keys)

    def frontier(self, size: int) -> Frontier:
        """The hashes that stand for the first `size` entries."""
        return self._transport.get("auditor", f"{LEDGER}/frontier", Frontier, size=size)

    def erase(self, index: int, body: ErasureRequest) -> Erasure:
        """Erase an entry's body."""
        return self._transport.post("operator", f"{LEDGER}/entries/{index}/erase", Erasure, body)

    @contextmanager
    def export(self, size: int, start: int = 0) -> Iterator[Iterator[bytes]]:
        """The entries from `start` up to `size` as JSON Lines, in chunks."""
        with self._transport.stream("auditor", "GET", f"{LEDGER}/export", size=size, start=start) as response:
            yield response.iter_bytes()

    @contextmanager
    def evidence_pack(
        self, agent: str | None, since: str | None, until: str | None
    ) -> Iterator[Iterator[bytes]]:
        """A period's evidence pack as a ZIP file, in chunks."""
        with self._transport.stream(
            "auditor", "GET", f"{LEDGER}/report", format="zip", agent=agent, since=since, until=until
        ) as response:
            yield response.iter_bytes()

    def _read_pages(
        self,
        name: str,
        kind: type[P],
        items_of: Callable[[P], list[Item]],
        after: int | None,
        limit: int | None,
        filters: dict[str, Filter],
    ) -> P:
        """The last page, with the items of all pages in it."""
        items: list[Item] = []
        while True:
            size = PAGE_SIZE if limit is None else min(PAGE_SIZE, limit - len(items))
            page = self._transport.get(
                "auditor", f"{LEDGER}/{name}", kind, after=after, limit=size, **filters
            )
            items += items_of(page)
            after = page.next
            if after is None or (limit is not None and len(items) >= limit):
                return page.model_copy(update={name: items})
