"""Identity providers as an operator declares them, and how their tokens' claims become a principal."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, SecretStr, ValidationError, model_validator

from terret.errors import Unauthenticated, explain
from terret.model import Model
from terret_runtime.principals import Principal, RoleGrant

IssuerName = Annotated[str, Field(pattern="^[a-z][a-z0-9]{0,31}$")]
Claims = Mapping[str, Any]

ANY_DOMAIN = "*"
USUAL_GROUP_CLAIMS = ("groups", "roles", "realm_access.roles", "urn:zitadel:iam:org:project:roles")
SPACE_SEPARATED_CLAIMS = ("scope", "scp")
MOST_GROUPS_NAMED = 5


class Issuer(Model):
    """An OpenID Connect provider, and how its groups become roles."""

    kind: Literal["people", "programs"]
    """Programs cannot approve, and their names begin with the issuer's."""
    issuer: str = Field(pattern=r"^(https://|http://(127\.0\.0\.1|localhost)[:/])")
    """The token's `iss`."""
    audience: str
    """The token's `aud`. The chart's default is `terret`."""
    require: dict[str, str] = {}
    """Claims that a token must have, each with its value. Where entries share an issuer, the strictest that
    fits reads the token."""
    keys: dict[str, JsonValue] | None = None
    """A JSON Web Key Set, for a provider whose own cannot be fetched. Without it, keys are fetched every five
    minutes, and when a token names a new one. Certificates in a header's `x5c` are ignored."""
    roles: dict[str, list[RoleGrant]]
    """The roles that each group has. In a group of programs, `*` stands for any text."""
    machine_groups: list[str] = []
    """Their members are programs, which cannot approve and are held to the editable surface."""
    groups_claim: str = "groups"
    """The claim that holds the groups: a list, an object's keys, or one value. For programs the default is
    `sub`. Dots lead into nested claims, and `scope` and `scp` are split at spaces."""
    name_claim: str = "email"
    """The claim that says who the holder is. For programs the default is `sub`."""
    domains: list[str] = []
    """The email domains whose people this provider may name."""
    client_id: str | None = None
    """The client for signing in to the pages. The API refuses its tokens, since the proposer sees them
    too."""
    client_secret: SecretStr | None = None
    """That client's secret. In the chart, `clientSecret` names a Secret."""
    login_client_id: str | None = None
    """A public client, for `terret login`."""
    login_scopes: str = "openid email profile offline_access"
    """The scopes that `terret login` asks for."""

    @model_validator(mode="before")
    @classmethod
    def _know_programs_by_subject(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("kind") == "programs":
            return {"name_claim": "sub", "groups_claim": "sub"} | given
        return given

    def unmet_requirement(self, claims: Claims) -> str | None:
        """The first claim of `require` that does not have its value."""
        unmet = (name for name, value in self.require.items() if value not in _values(claims, name))
        return next(unmet, None)


class Oidc(Issuer):
    """The one provider of `TERRET_OIDC`."""

    kind: Literal["people", "programs"] = "people"


class ProviderPrincipal(Principal):
    """A caller whom an identity provider vouches for."""

    issuer: str | None = None
    """The provider's name in the settings."""
    why_no_roles: str | None = None

    @property
    def credential(self) -> str:
        return f"issuer:{self.issuer}"

    def explain_refusal(self) -> str:
        return self.why_no_roles or super().explain_refusal()


def check_issuers(issuers: Mapping[str, Issuer]) -> None:
    """Raise where a name could be two people, or a token could be read in two ways."""
    of_people = [name for name, issuer in issuers.items() if issuer.kind == "people"]
    unlimited = [name for name in of_people if not issuers[name].domains]
    if len(of_people) > 1 and unlimited:
        raise ValueError(
            f"several issuers name people, so {' and '.join(unlimited)} must list `domains`. "
            "One name at two issuers is one person, and is accepted only where both list its domain"
        )
    seen: dict[object, str] = {}
    for name, issuer in issuers.items():
        first = seen.setdefault((issuer.issuer, issuer.audience, frozenset(issuer.require.items())), name)
        if first != name:
            raise ValueError(f"{first} and {name} accept the same tokens. Tell them apart with `require`")


def principal_from(claims: Claims, name: str, issuers: Mapping[str, Issuer]) -> ProviderPrincipal:
    """Whom the verified claims of the named issuer stand for, with the roles of their groups."""
    issuer = issuers[name]
    if unmet := issuer.unmet_requirement(claims):
        raise Unauthenticated(f"The token's {unmet!r} claim is not what the issuer {name} requires.")
    holder = _holder(claims, issuer)
    if issuer.kind == "programs":
        holder = f"{name}:{holder}"
    else:
        _check_person(holder.strip().lower(), name, issuers)
    groups = _values(claims, issuer.groups_claim)
    mapped = [roles for group, roles in issuer.roles.items() if _is_member(issuer, group, groups)]
    roles = frozenset().union(*mapped)
    try:
        return ProviderPrincipal(
            name=holder,
            roles=roles,
            machine=issuer.kind == "programs" or any(group in groups for group in issuer.machine_groups),
            issuer=name,
            why_no_roles=None if roles else _why_no_roles(claims, issuer.groups_claim),
        )
    except ValidationError as error:
        raise Unauthenticated(f"The token is not valid: {explain(error)}.") from None


def _holder(claims: Claims, issuer: Issuer) -> str:
    # No other claim stands in for a missing name, or one person could be two.
    holder = _find_claim(claims, issuer.name_claim)
    if not holder or not isinstance(holder, str):
        raise Unauthenticated(f"The token has no {issuer.name_claim!r} claim to name its holder.")
    if issuer.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Unauthenticated("The token's email address is not verified.")
    return holder


def _check_person(holder: str, name: str, issuers: Mapping[str, Issuer]) -> None:
    domains = [domain.lower() for domain in issuers[name].domains]
    endings = tuple(f"@{domain}" for domain in domains)
    if domains and ANY_DOMAIN not in domains and not holder.endswith(endings):
        raise Unauthenticated(f"The issuer {name} may name only people of {', '.join(domains)}.")
    prefixes = tuple(f"{other}:" for other, issuer in issuers.items() if issuer.kind == "programs")
    if holder.startswith(prefixes):
        raise Unauthenticated("The token gives a person the name of a program.")


def _is_member(issuer: Issuer, group: str, groups: Collection[str]) -> bool:
    if issuer.kind == "people":
        return group in groups
    pattern = group.replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(held, pattern) for held in groups)


def _find_claim(claims: Any, path: str) -> Any:
    """The claim of this name, or else the one that its dots lead to. A name may hold dots of its own."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    parents = [name for name in claims if path.startswith(f"{name}.")]
    found = (_find_claim(claims[name], path.removeprefix(f"{name}.")) for name in parents)
    return next((value for value in found if value is not None), None)


def _values(claims: Claims, path: str) -> list[str]:
    """A claim as texts: a list's items, an object's keys (as Zitadel gives roles), or its one value."""
    value = _find_claim(claims, path)
    match value:
        case list() | dict():
            return [text for item in value for text in (item if isinstance(item, dict) else [str(item)])]
        case str():
            return value.split() if path in SPACE_SEPARATED_CLAIMS else [value]
        case bool() | int():
            return [str(value).lower()]
    return []


def _why_no_roles(claims: Claims, path: str) -> str:
    if groups := _values(claims, path):
        named = ", ".join(group[:200] for group in groups[:MOST_GROUPS_NAMED])
        more = " and more" if len(groups) > MOST_GROUPS_NAMED else ""
        return f"The token's {path!r} claim has {named}{more}, to which the issuer's `roles` give nothing."
    if path in _values(claims, "_claim_names") or claims.get("hasgroups"):
        return (
            "The provider left the groups out of the token, as Entra ID does when there are too many "
            "(a groups overage). Have it send only the groups that are assigned to the application, "
            "or use app roles and set `groups_claim` to `roles`."
        )
    others = [other for other in USUAL_GROUP_CLAIMS if _values(claims, other)]
    remedy = f"It has {others[0]!r}: set `groups_claim` to that." if others else "Have the provider send it."
    return f"The token has no {path!r} claim to take roles from. {remedy}"
