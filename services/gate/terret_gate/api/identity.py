"""Routes for `terret login`. They are the gate's, since the proposer must not say where to sign in."""

from fastapi import APIRouter

from terret.api.identity import Identity, LoginProvider
from terret_gate.application import GateService
from terret_runtime.web.auth import Anyone


def router(service: GateService) -> APIRouter:
    """The routes for identities."""
    routes = APIRouter(tags=["identities"])

    @routes.get("/login")
    async def login_providers() -> list[LoginProvider]:
        """Where `terret login` can sign a person in."""
        return [
            LoginProvider(
                name=name,
                issuer=issuer.issuer,
                audience=issuer.audience,
                client_id=issuer.login_client_id,
                scopes=issuer.login_scopes,
            )
            for name, issuer in service.settings.issuers.items()
            if issuer.login_client_id
        ]

    @routes.get("/v1/me")
    async def me(caller: Anyone) -> Identity:
        """The caller's name and roles."""
        return Identity(name=caller.name, machine=caller.machine, roles=sorted(caller.roles))

    return routes
