"""Principals whose tokens come from an OpenID Connect provider."""

import asyncio
import logging
import time
from typing import Any

import httpx
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from pydantic import ValidationError

from terret.errors import Unauthenticated, Unavailable, explain
from terret_runtime.principals import Oidc, Principal

logger = logging.getLogger("terret.oidc")

# No HMAC: with it, the provider's public key would be a signing key.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA", "Ed25519"]
CLIENT_CLAIMS = ("azp", "client_id", "cid", "appid")
"""Where providers name the client that a token was issued to."""
KEYS_FRESH_S = 300
"""How long a key that the provider has withdrawn may still be trusted, while the provider can be reached."""
KEYS_RETRY_S = 5
"""An unknown key makes us fetch again, but no more often than this."""


class Provider:
    """Checks a provider's tokens against its published keys."""

    def __init__(self, settings: Oidc) -> None:
        self.settings = settings
        self._document: dict[str, Any] = {}
        self._keys: KeySet | None = None
        self._fetched = float("-inf")
        self._fetching = asyncio.Lock()

    async def identify(self, token: str) -> Principal:
        """The holder of an access token for the API."""
        claims = await self.verify(token, self.settings.audience)
        # Every service redeems sign-ins, so the proposer sees such tokens of reviewers.
        audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
        clients = [claims[name] for name in CLIENT_CLAIMS if claims.get(name)]
        if self.settings.client_id in [*audiences, *clients]:
            raise Unauthenticated(
                "This token was issued for the pages. The API needs one from another client."
            )
        return self.principal(claims)

    async def verify(self, token: str, audience: str) -> dict[str, Any]:
        """The claims of a token that is signed by the provider, for this audience, and in time."""
        required = jwt.JWTClaimsRegistry(
            leeway=30,
            iss={"essential": True, "value": self.settings.issuer},
            aud={"essential": True, "value": audience},
            exp={"essential": True},
        )
        try:
            try:
                claims = jwt.decode(token, await self._keys_within(KEYS_FRESH_S), ALGORITHMS).claims
            except InvalidKeyIdError:
                claims = jwt.decode(token, await self._keys_within(KEYS_RETRY_S), ALGORITHMS).claims
            required.validate(claims)
        except (JoseError, ValueError, TypeError) as error:
            raise Unauthenticated(f"The token is not valid: {error}.") from None
        return claims

    def principal(self, claims: dict[str, Any]) -> Principal:
        """Whom verified claims name, with the roles of their groups."""
        # No other claim stands in for a missing name, or one person could be two.
        name = claims.get(self.settings.name_claim)
        if not name or not isinstance(name, str):
            raise Unauthenticated(f"The token has no {self.settings.name_claim!r} claim to name its holder.")
        if self.settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise Unauthenticated("The token's email address is not verified.")
        groups = claims.get(self.settings.groups_claim) or []
        groups = groups if isinstance(groups, list) else [groups]
        roles = {
            role for group, granted in self.settings.roles.items() if group in groups for role in granted
        }
        machine = any(group in groups for group in self.settings.machine_groups)
        try:
            return Principal(name=name, roles=frozenset(roles), machine=machine)
        except ValidationError as error:
            raise Unauthenticated(f"The token is not valid: {explain(error)}.") from None

    async def endpoint(self, name: str) -> str:
        """A URL from the provider's discovery document."""
        await self._keys_within(KEYS_FRESH_S)
        return str(self._document[name])

    async def _keys_within(self, seconds: float) -> KeySet:
        async with self._fetching:
            if time.monotonic() - self._fetched > (seconds if self._keys else KEYS_RETRY_S):
                self._fetched = time.monotonic()
                await self._fetch()
        if self._keys is None:
            raise Unavailable(f"The keys of {self.settings.issuer} cannot be fetched.")
        return self._keys

    async def _fetch(self) -> None:
        discovery = f"{self.settings.issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            async with httpx.AsyncClient(timeout=5) as http:
                self._document = (await http.get(discovery)).raise_for_status().json()
                keys = (await http.get(self._document["jwks_uri"])).raise_for_status().json()
            self._keys = KeySet.import_key_set(keys)
        except (httpx.HTTPError, JoseError, ValueError, KeyError) as error:
            logger.warning("The keys of %s cannot be fetched: %r", self.settings.issuer, error)
