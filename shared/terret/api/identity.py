"""The bodies of the gate's routes for signing in from a terminal."""

from terret.model import Model


class LoginProvider(Model):
    """An identity provider at which `terret login` can sign a person in."""

    name: str
    issuer: str
    audience: str
    client_id: str
    scopes: str


class Identity(Model):
    """Whom a token names, and the roles that they hold."""

    name: str
    machine: bool
    roles: list[str]
    """Each as `ROLE`, or as `ROLE:AGENTS`."""
