"""Reads the hashes of the Merkle tree that proofs are made of."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from terret.ledger import merkle
from terret.ledger.merkle import HASH_BYTES, Span
from terret_ledger.chain.head import Head
from terret_ledger.chain.store import ChainStore

CACHE_EVERY = 128
"""Rows at this spacing have the nodes far above the leaves, which many proofs share."""
MAX_CACHED_ROWS = 2**16


class StoredTree:
    """The committed nodes of the tree. They are not trusted: a proof is checked before it is used."""

    def __init__(self, store: ChainStore) -> None:
        self._store = store
        self._head = Head()
        self._right_edge: dict[Span, bytes] = {}
        self._cached_rows: dict[int, bytes] = {}

    async def roots(
        self, head: Head, plans: Sequence[Sequence[Span]], sql: AsyncConnection | None = None
    ) -> list[list[bytes]]:
        """The root of each span of each plan. A span is a perfect subtree, or on the tree's right edge."""
        if head.origins != self._head.origins or len(self._cached_rows) > MAX_CACHED_ROWS:
            self.clear_cache()  # within an epoch, a row never changes
        if head != self._head:
            self._head = head
            self._right_edge = _right_edge(head)
        # Another caller may replace both while this one waits.
        edge = self._right_edge
        cached = self._cached_rows

        wanted = {end - 1 for plan in plans for start, end in plan if (start, end) not in edge}
        rows = await self._store.nodes([index for index in wanted if index not in cached], sql)
        cached.update((index, nodes) for index, nodes in rows.items() if (index + 1) % CACHE_EVERY == 0)

        def stored_root(start: int, end: int) -> bytes:
            nodes = rows.get(end - 1) or cached.get(end - 1, b"")
            offset = HASH_BYTES * ((end - start).bit_length() - 1)
            return nodes[offset : offset + HASH_BYTES]

        return [[edge.get(span) or stored_root(*span) for span in plan] for plan in plans]

    def clear_cache(self) -> None:
        """Read every node from the database again."""
        self._cached_rows = {}


def _right_edge(head: Head) -> dict[Span, bytes]:
    """The nodes that the head itself gives: each peak, and the root over it and all to its right."""
    nodes = {}
    for number, (start, end) in enumerate(merkle.perfect_spans(0, head.size)):
        nodes[start, end] = head.peaks[number]
        nodes[start, head.size] = merkle.join(head.peaks[number:])
    return nodes
