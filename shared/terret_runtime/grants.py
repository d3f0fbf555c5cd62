"""The roles that a service honours, as it reports them to the ledger."""

from collections.abc import Iterable, Mapping

from pydantic import AwareDatetime, Field

from terret.model import Model, now
from terret_runtime.issuers import Issuer
from terret_runtime.principals import HeldRole, Token


class Grant(Model):
    """One role, for one token or for one group of an identity provider."""

    role: str
    agents: str
    """An agent's name, or a pattern."""
    holder: str
    """The token's name, or the group."""
    machine: bool
    token: str | None = None
    """The token's id."""
    issuer: str | None = None
    """The provider's URL."""
    claim: str | None = None
    """The claim that must hold the group."""


class GrantReport(Model):
    """All the grants that a service honoured at some time."""

    grants: frozenset[Grant]
    at: AwareDatetime = Field(default_factory=now)


def grants_of(tokens: Iterable[Token], issuers: Mapping[str, Issuer]) -> frozenset[Grant]:
    """All that these tokens and these providers' mappings grant."""
    of_tokens = [
        Grant(**held._asdict(), holder=token.name, machine=token.machine, token=token.id)
        for token in tokens
        for held in token.held_roles
    ]
    of_groups = [
        Grant(
            **HeldRole.parse(role)._asdict(),
            holder=group,
            machine=issuer.kind == "programs" or group in issuer.machine_groups,
            issuer=issuer.issuer,
            claim=issuer.groups_claim,
        )
        for issuer in issuers.values()
        for group, roles in issuer.roles.items()
        for role in roles
    ]
    return frozenset([*of_tokens, *of_groups])
