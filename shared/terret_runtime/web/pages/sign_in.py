"""The ways in: the link that `terret up` prints, an API token, or an OpenID Connect provider."""

import re
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, quote_plus, unquote

import httpx
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse

from terret.errors import NotFound, Unauthenticated, Unavailable
from terret.services import SERVICES
from terret_runtime.web.pages.routing import admit, caller_of, open_pages, subject_of
from terret_runtime.web.pages.site import Pages, page, redirect
from terret_runtime.web.pages.tickets import SESSION, SESSION_S
from terret_runtime.web.principals import Principal, hash_token

ATTEMPT, ATTEMPT_S = "attempt", 600
VOUCHED_S = 3600
"""Then the provider is asked again, which is how a lost role or a closed account takes effect."""

Field = Annotated[str, Form(max_length=2_000)]


def router() -> APIRouter:
    routes = open_pages()
    routes.get("/static/{name}")(static)
    routes.get("/sign-in")(form)
    routes.post("/sign-in")(sign_in)
    routes.get("/sign-in/provider")(go_to_provider)
    routes.get("/sign-in/callback")(return_from_provider)
    routes.post("/sign-out")(sign_out)
    return routes


async def static(name: Literal["pages.css", "pages.js", "icon.svg"]) -> Response:
    return FileResponse(Path(__file__).parent / "static" / name, headers={"Cache-Control": "max-age=300"})


async def form(request: Request, back: str = "") -> Response:
    return page(request, "sign_in.html", back=back, provider=bool(Pages.of(request).provider), fault=None)


async def sign_in(request: Request, token: Field = "", link: Field = "", back: Field = "") -> Response:
    site = Pages.of(request)
    if holder := site.authenticator.holder(hash_token(token.strip())):
        return _begin(request, holder, SESSION_S, back)
    # A link holds one ticket for each service. Each goes to its own path, and only its own can check it.
    tickets = dict(zip(SERVICES, re.findall(r"[\w.-]+", link, re.ASCII), strict=False))
    if caller_of(site, site.tickets.subject(SESSION, tickets.get(site.service, ""))):
        response = redirect(_within(site, back))
        for service, ticket in tickets.items():
            site.keep(request, response, SESSION, ticket, service)
        return response
    fault = "This link has expired. `terret up` prints a new one." if link else "This token is not valid."
    values = {"back": back, "provider": bool(site.provider), "fault": fault}
    return site.render(request, "sign_in.html", values, 401)


async def sign_out(request: Request) -> Response:
    site = Pages.of(request)
    await admit(request, SESSION)
    response = redirect(f"/{site.service}/sign-in")
    for service in SERVICES:
        site.keep(request, response, SESSION, "", service)
    return response


async def go_to_provider(request: Request, back: str = "") -> Response:
    site, seed = Pages.of(request), secrets.token_hex(16)
    if not site.provider:
        raise NotFound("No provider is set up for signing in.")
    challenge = urlsafe_b64encode(sha256(_verifier(site, seed).encode()).digest()).decode().rstrip("=")
    url = httpx.URL(await site.provider.endpoint("authorization_endpoint")).copy_merge_params(
        {
            "response_type": "code",
            "client_id": site.provider.settings.client_id,
            "redirect_uri": _callback(request),
            "scope": site.settings.sign_in_scopes,
            "state": seed,
            "nonce": site.tickets.sign("nonce", seed),
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
    )
    response, subject = redirect(str(url)), f"{seed}.{quote(_within(site, back), safe='')}"
    site.keep(request, response, ATTEMPT, site.tickets.issue(ATTEMPT, subject, ATTEMPT_S))
    return response


async def return_from_provider(
    request: Request, state: str = "", code: str = "", error: str = ""
) -> Response:
    site = Pages.of(request)
    seed, _, back = (site.tickets.subject(ATTEMPT, site.cookie(request, ATTEMPT)) or "").partition(".")
    if not site.provider or not seed or state != seed:
        raise Unauthenticated("This sign-in began in another browser, or too long ago. Try again.")
    if error or not code:
        raise Unauthenticated(f"The provider did not sign you in: {error or 'it sent no code'}.")
    token = await _redeem(request, await site.provider.endpoint("token_endpoint"), code, seed)
    claims = await site.provider.verify(token, site.provider.settings.client_id or "")
    if claims.get("nonce") != site.tickets.sign("nonce", seed):
        raise Unauthenticated("The provider's answer belongs to another sign-in. Try again.")
    response = _begin(request, site.provider.caller(claims), VOUCHED_S, unquote(back))
    site.keep(request, response, ATTEMPT, "")
    return response


async def _redeem(request: Request, endpoint: str, code: str, seed: str) -> str:
    """The ID token for a code. Nothing else that the provider sends is kept."""
    site = Pages.of(request)
    oidc = site.settings.oidc
    assert oidc
    data = {"grant_type": "authorization_code", "code": code, "client_id": oidc.client_id}
    data |= {"redirect_uri": _callback(request), "code_verifier": _verifier(site, seed)}
    secret = oidc.client_secret.get_secret_value() if oidc.client_secret else None
    basic = (quote_plus(oidc.client_id or ""), quote_plus(secret)) if secret else None  # RFC 6749, 2.3.1
    try:
        async with httpx.AsyncClient(timeout=10, auth=basic) as http:
            answer = (await http.post(endpoint, data=data)).json()
    except (httpx.HTTPError, ValueError) as error:
        raise Unavailable(f"{oidc.issuer} did not answer: {type(error).__name__}.") from None
    if "id_token" not in answer:
        raise Unauthenticated(f"The provider did not sign you in: {answer.get('error', 'no ID token')}.")
    return str(answer["id_token"])


def _begin(request: Request, caller: Principal, seconds: float, back: str) -> Response:
    response = redirect(_within(site := Pages.of(request), back))
    site.keep(request, response, SESSION, site.tickets.issue(SESSION, subject_of(caller), seconds))
    return response


def _within(site: Pages, back: str) -> str:
    """Only a path of this service, so that no link can send someone elsewhere through us."""
    home = f"/{site.service}/"
    return back if back.startswith(home) and len(back) < 1_000 else home


def _callback(request: Request) -> str:
    return f"{Pages.of(request).address(request)}/sign-in/callback"


def _verifier(site: Pages, seed: str) -> str:
    """PKCE's secret, of at least 43 characters. It is derived, so any replica can finish a sign-in."""
    return site.tickets.sign("verifier", seed) + site.tickets.sign("verifier, continued", seed)
