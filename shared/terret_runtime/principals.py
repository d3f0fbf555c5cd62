"""Those who may call a service, and how they are declared."""

import hashlib
import re
import secrets
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, model_validator

from terret.errors import Forbidden
from terret.events import Actor
from terret.model import Model, covers, is_agent_name

Role = Literal["operator", "author", "reviewer", "auditor", "inspector", "agent"]
ROLES: tuple[Role, ...] = get_args(Role)
EVERY_AGENT = "*"
AGENTS_PATTERN = r"^[A-Za-z0-9*][A-Za-z0-9_*-]{0,62}$"

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=256, pattern=r"^[^\x00-\x1f]+$")
]


class HeldRole(NamedTuple):
    """A role, and the agent or the pattern of agents that it is held for."""

    role: str
    agents: str

    @classmethod
    def parse(cls, text: str, agents: str | None = None) -> "HeldRole":
        """Read `ROLE:AGENTS`, or `ROLE`, which holds for `agents` or else for all."""
        role, _, own = text.partition(":")
        return cls(role, own or agents or EVERY_AGENT)

    def __str__(self) -> str:
        return self.role if self.agents == EVERY_AGENT else f"{self.role}:{self.agents}"


def _check_role_grant(text: str) -> str:
    role, colon, agents = text.partition(":")
    if role not in ROLES:
        raise ValueError(f"{role!r} is no role. The roles are {', '.join(ROLES)}")
    if colon and not re.fullmatch(AGENTS_PATTERN, agents):
        raise ValueError(f"{agents!r} is neither an agent's name nor a pattern such as support-*")
    return str(HeldRole.parse(text))


RoleGrant = Annotated[str, AfterValidator(_check_role_grant)]
"""`reviewer` for every agent, `reviewer:support` for one, or `reviewer:support-*` for those that match."""


class Principal(Model):
    """An authenticated caller, and what they may do."""

    name: Name
    """The person or program. Two tokens with one name are one person for approvals."""
    roles: frozenset[RoleGrant]
    """On a route with `{agent}`, the plain names of the roles that the caller holds for that agent."""
    agent: str | None = Field(default=None, pattern=AGENTS_PATTERN)
    """The agent, or the pattern, that all of the roles are limited to."""
    machine: bool = False
    single_operator: bool = False

    @model_validator(mode="after")
    def _check_limited_once(self) -> Self:
        if self.agent and not self.roles.issubset(ROLES):
            raise ValueError("name the agents either for the whole token or for each role, not both")
        return self

    @property
    def actor(self) -> Actor:
        return Actor(name=self.name, machine=self.machine, single_operator=self.single_operator)

    @property
    def credential(self) -> str | None:
        """What vouched for the caller, as the access log names it."""
        return None

    @property
    def held_roles(self) -> list[HeldRole]:
        """Each role with its agents."""
        return [HeldRole.parse(text, self.agent) for text in sorted(self.roles)]

    @property
    def agents(self) -> str | None:
        """The agents for which the caller holds any role, as `covers` reads them. None is all of them."""
        patterns = {held.agents for held in self.held_roles}
        return None if EVERY_AGENT in patterns else ",".join(sorted(patterns))

    def covers(self, agent: str) -> bool:
        """Whether the caller holds any role for this agent."""
        return covers(self.agents, agent)

    def check_agent(self, agent: str | None) -> None:
        """Refuse a caller who holds no role for this agent, or with None, for every agent."""
        if not self.covers(agent or EVERY_AGENT):
            raise Forbidden(f"This token is limited to the agent {self.agents}.")

    def for_agent(self, agent: str | None) -> Self:
        """The caller with only the roles that they hold for this agent, or with None, for every agent."""
        if self.agent is None and self.roles.issubset(ROLES):
            return self
        name = agent if agent and is_agent_name(agent) else None
        roles = frozenset(held.role for held in self.held_roles if covers(held.agents, name or EVERY_AGENT))
        return self.model_copy(update={"roles": roles, "agent": name})

    def acting_as(self, roles: Collection[Role]) -> Self:
        """The caller with only these roles, so that `agents` are those for which they hold one."""
        kept = frozenset(str(held) for held in self.held_roles if held.role in roles)
        return self.model_copy(update={"roles": kept, "agent": None})

    def explain_refusal(self) -> str:
        """What a caller who lacks a role is told of their own."""
        return f"They hold {', '.join(map(str, self.held_roles)) or 'no role'}."


class Token(Principal):
    """An API token as a service keeps it: only its hash."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")

    @property
    def id(self) -> str:
        return self.sha256[:12]

    @property
    def credential(self) -> str:
        return f"token:{self.id}"


TOKENS = TypeAdapter(list[Token])


def new_secret() -> str:
    """A new API token or password."""
    return f"terret_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """The hash by which a token is stored. Tokens are long and random, so a fast one is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
