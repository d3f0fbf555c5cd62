"""What the gate asks of the ledger to get back one of its own events, and the answer."""

import msgspec

PIECE_BYTES = 512 * 2**10
"""Well under NATS's limit on a message."""


class Request(msgspec.Struct):
    """Asks for a piece of one of the gate's events."""

    sequence: int
    """The event's number in the gate's feed."""
    offset: int = 0
    """Where in the event's body the piece begins."""


class Reply(msgspec.Struct):
    """A piece of the event's body."""

    type: str | None = None
    """None where the ledger has not recorded the event."""
    size: int = 0
    """Of the whole body, in bytes. It is 0 where the body was erased."""
    piece: bytes = b""
