"""A choice as a service's reply, and its receipt when that comes back with feedback."""

import base64

import msgspec

from terret.api.skills import DetailedChoice
from terret.errors import Invalid
from terret.skills.choice import Choice, Receipt
from terret.skills.habit import Habit


def as_reply(choice: Choice, habit_class: type[Habit]) -> DetailedChoice:
    """The reply for a choice. Its receipt has the query's digest in place of its text."""
    receipt = choice.receipt
    if isinstance(receipt.query, str):
        receipt = msgspec.structs.replace(receipt, query=habit_class.digest(receipt.query))
    return DetailedChoice(
        skill=choice.skill,
        domain=choice.domain,
        reason=choice.reason,
        score=choice.score,
        threshold=choice.threshold,
        matched=choice.matched,
        pinned=choice.pinned,
        avoided=list(choice.avoided),
        odds=choice.odds,
        explanation=choice.explanation,
        receipt=base64.urlsafe_b64encode(msgspec.msgpack.encode(receipt)).decode(),
    )


class _SentReceipt(Receipt, frozen=True):
    query: bytes = b""


def read_receipt(sent: str) -> Receipt:
    """Decode the receipt that came back with feedback."""
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(sent), type=_SentReceipt)
    except (ValueError, msgspec.DecodeError):
        raise Invalid("The receipt is not one that came with a choice.") from None
