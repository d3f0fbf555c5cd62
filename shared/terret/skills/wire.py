"""The chooser's requests and answers as the preferences service takes and gives them."""

import base64
from typing import Annotated, Self

import msgspec
from pydantic import Field

from terret.api.skills import MAX_QUERY_CHARS, ChooserOptions, DetailedChoice, Name, Skills, Summary
from terret.errors import Invalid
from terret.model import Model
from terret.skills.choice import Choice, Receipt
from terret.skills.habit import Habit


class Offer(ChooserOptions):
    """An agent's skills, and how to choose among them."""

    domains: Skills


class Amendment(Model):
    """Skills to add, and skills to withdraw."""

    add: Skills = {}
    withdraw: dict[Name, list[Name]] = {}


class Ask(Model):
    """A user's request that needs a skill."""

    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
    domain: Name | None = None


class Pin(Model):
    """A skill to make the default in a domain, or None to free it."""

    domain: Name
    skill: Name | None


class Habits(Model):
    """A user's habit in each domain."""

    habits: list[Summary]


class Chosen(DetailedChoice):
    """A choice as the service answers it."""

    @classmethod
    def of(cls, choice: Choice, kind: type[Habit]) -> Self:
        """The reply for a choice. Its receipt has the query's digest in place of its text."""
        receipt = choice.receipt
        if isinstance(receipt.query, str):
            receipt = msgspec.structs.replace(receipt, query=kind.digest(receipt.query))
        return cls(
            skill=choice.skill,
            domain=choice.domain,
            reason=choice.reason,
            pinned=choice.pinned,
            avoided=list(choice.avoided),
            odds=choice.odds,
            explanation=choice.explanation,
            receipt=base64.urlsafe_b64encode(msgspec.msgpack.encode(receipt)).decode(),
        )


_Sent = tuple[bytes, bool, Annotated[float, msgspec.Meta(ge=0, le=1)], bytes, str | None]


def read_receipt(sent: str) -> Receipt:
    """Decode the receipt that came back with feedback."""
    try:
        return Receipt(*msgspec.msgpack.decode(base64.urlsafe_b64decode(sent), type=_Sent))
    except (ValueError, msgspec.DecodeError):
        raise Invalid("The receipt is not one that came with a choice.") from None
