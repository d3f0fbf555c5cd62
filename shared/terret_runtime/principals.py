"""Those who may call a service, and how they are declared."""

import hashlib
import secrets
from typing import Annotated, Literal, get_args

from pydantic import Field, SecretStr, StringConstraints, TypeAdapter

from terret.errors import Forbidden
from terret.events import Actor
from terret.model import AgentName, Model

Role = Literal["operator", "author", "reviewer", "auditor", "inspector", "agent"]
ROLES: tuple[Role, ...] = get_args(Role)

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=256, pattern=r"^[^\x00-\x1f]+$")
]


class Principal(Model):
    """An authenticated caller, and what they may do."""

    name: Name
    """The person or program. Two tokens with one name are one person for approvals."""
    roles: frozenset[Role]
    agent: AgentName | None = None
    """The one agent that the caller is limited to, if any."""
    machine: bool = False
    single_operator: bool = False

    @property
    def actor(self) -> Actor:
        return Actor(name=self.name, machine=self.machine, single_operator=self.single_operator)

    def check_agent(self, agent: str | None) -> None:
        """Refuse a caller who is limited to another agent. `Requires` does so where a path has `{agent}`."""
        if self.agent not in (None, agent):
            raise Forbidden(f"This token is limited to the agent {self.agent}.")


class Token(Principal):
    """An API token as a service keeps it: only its hash."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")

    @property
    def id(self) -> str:
        return self.sha256[:12]


TOKENS = TypeAdapter(list[Token])


class Oidc(Model):
    """An OpenID Connect provider, and how its groups become roles."""

    issuer: str = Field(pattern=r"^(https://|http://(127\.0\.0\.1|localhost)[:/])")
    audience: str
    roles: dict[str, list[Role]]
    """The roles that each group has."""
    machine_groups: list[str] = []
    """Their members are programs, which cannot approve and are held to the editable surface."""
    groups_claim: str = "groups"
    name_claim: str = "email"
    client_id: str | None = None
    """For signing in to the pages."""
    client_secret: SecretStr | None = None


def new_secret() -> str:
    """A new API token or password."""
    return f"terret_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """The hash by which a token is stored. Tokens are long and random, so a fast one is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
