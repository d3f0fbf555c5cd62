"""What a chooser answers."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from terret.api.skills import Odds, Reason
from terret.skills.habit import Query

Chance = Annotated[float, Meta(ge=0, le=1)]


class Receipt(Struct, frozen=True, array_like=True):
    """What learning needs to know of the moment of choice, however late the reward comes."""

    query: Query = b""
    forced: bool = False
    """The user's words or pin made the choice, so it says little of their habit."""
    confidence: Chance = 1.0
    """The chance that the request was of the chosen domain."""
    embedding: bytes = b""
    """The request's embedding, a byte for each dimension, if it found the domain."""
    nearest: str | None = None
    """After an abstention, the domain that came closest."""
    best_matches: tuple[tuple[int, Chance], ...] | None = None
    """The keys and shares of the skills whose descriptions fitted best. None if none were compared."""


class Tally(Struct, frozen=True):
    """A user's record with a domain's skills, in the domain's order."""

    skills: Sequence[str] = ()
    chances: Sequence[float] = ()
    tries: Sequence[int] = ()
    rewards: Sequence[float] = ()

    def odds(self) -> list[Odds]:
        """A row for each skill, likeliest first."""
        order = sorted(range(len(self.skills)), key=lambda index: -self.chances[index])
        return [
            Odds(
                skill=self.skills[index],
                probability=round(self.chances[index], 4),
                tries=self.tries[index],
                rewards=round(self.rewards[index], 2),
            )
            for index in order
        ]


class Choice(Struct, frozen=True):
    """The skill for one request. It is None where nothing fits, or every skill was refused."""

    user: str
    domain: str | None
    skill: str | None
    reason: Reason
    receipt: Receipt = Receipt()
    pinned: bool = False
    avoided: tuple[str, ...] = ()
    """Skills that the request refused."""
    tally: Tally = Tally()
    score: float | None = None
    """How well the request fits its domain, or the nearest, from 0 to 1. None if no model was needed."""
    threshold: float | None = None
    """The score under which the chooser would abstain, where one applied."""
    matched: bool = False
    """Whether the skill was chosen because its description fits the request best."""

    @property
    def odds(self) -> list[Odds]:
        """The domain's skills as they stood, likeliest first."""
        return self.tally.odds()

    @property
    def explanation(self) -> str:
        """Why this skill was chosen, in a sentence or three."""
        refused = f" The request refused {', '.join(self.avoided)}." if self.avoided else ""
        if self.skill is None and self.avoided:
            return f"No skill is left.{refused}"
        if self.skill is None:
            return "No domain fits the request."
        confidence = self.receipt.confidence
        doubt = f" ({confidence:.0%} sure of the domain)" if confidence < 1 else ""
        chosen_first = sorted(self.odds, key=lambda odds: odds.skill != self.skill)
        counts = "; ".join(
            f"{odds.skill} {odds.probability:.0%}, rewarded {odds.rewards:g} of {odds.tries}"
            for odds in chosen_first[:3]
        )
        return f"{self.skill} {self._why()} for {self.domain}{doubt}.{refused} Chance of a reward: {counts}."

    def _why(self) -> str:
        if self.reason == "named":
            return "was named in the request"
        if self.pinned:
            return "is pinned"
        if self.matched:
            return "fits the request best"
        return "is the habit" if self.reason == "habit" else "is being tried"

    def __repr__(self) -> str:
        return f"Choice(skill={self.skill!r}, domain={self.domain!r}, reason={self.reason!r})"
