"""The bodies and replies of skill choice, which the chooser, the preferences service and the client share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from terret.api.preferences import Reply
from terret.model import Model, Score

MAX_QUERY_CHARS = 100_000
MAX_TEXT_CHARS = 20_000

Estimator = Literal["bayes", "frequency", "linucb"]
Reason = Literal["named", "habit", "exploring", "abstained"]


def _check_name(name: str) -> str:
    if not name.strip() or "\0" in name:
        raise ValueError("a name cannot be blank or hold a NUL character")
    return name


Name = Annotated[str, Field(max_length=200), AfterValidator(_check_name)]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]


class Skill(Model):
    """What is known of a skill before any feedback. A plain string stands for a description."""

    description: Text = ""
    aliases: Annotated[tuple[Name, ...], Field(max_length=50)] = ()
    examples: Annotated[tuple[Text, ...], Field(max_length=200)] = ()
    """Requests that this skill serves."""

    @model_validator(mode="before")
    @classmethod
    def _from_description(cls, given: object) -> object:
        return {"description": given} if isinstance(given, str) else given


Skills = dict[Name, dict[Name, Skill]]
"""Skills by domain and name."""


class ChooserOptions(Model):
    """How to choose among skills."""

    estimator: Estimator = "bayes"
    exploration: Annotated[float, Field(ge=0, le=10)] = 1.0
    """0 always takes the likeliest skill; more tries the uncertain ones sooner."""
    shared: bool = True
    """Whether what other users prefer, and where their requests belonged, may guide this one's choices."""
    threshold: Score | None = None
    """The score under which a request gets no skill. By default it is calibrated for the catalogue."""
    interchangeable: Sequence[Name] = ()
    """Domains in which the habit alone chooses, so that descriptions are never compared."""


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
    threshold: Score | None = None
    """In place of the offer's, for this request."""


class Pin(Model):
    """A skill to make the default in a domain, or None to free it."""

    domain: Name
    skill: Name | None


class Odds(Model):
    """One skill's record with one user."""

    skill: str
    probability: float
    """The chance that this skill is rewarded."""
    tries: int
    rewards: float


class Summary(Model):
    """A user's habit in one domain."""

    domain: str
    skill: str
    pinned: bool
    odds: list[Odds]


class Habits(Model):
    """A user's habit in each domain."""

    habits: list[Summary]


class Choice(Reply):
    """The skill that the service chose for a request."""

    skill: str | None
    domain: str | None
    reason: str | None
    score: float | None = None
    """How well the request fits its domain, or the nearest, from 0 to 1."""
    threshold: float | None = None
    """The score under which the request would get no skill."""
    explanation: str = ""
    receipt: str | None = None
    """Goes back with the `skill` feedback. It holds the query's digest and embedding, not its text."""


class DetailedChoice(Choice):
    """A choice with all that went into it."""

    matched: bool
    pinned: bool
    avoided: list[str]
    odds: list[Odds]
