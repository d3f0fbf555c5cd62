"""OAuth for a terminal: the device flow (RFC 8628), a loopback redirect with PKCE (RFC 8252), and refresh."""

import json
import secrets
import threading
import time
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc.util import urlsafe_b64decode

from terret.api.identity import LoginProvider
from terret.errors import Refused, Unauthenticated, Unavailable
from terret_cli.console import err, show
from terret_cli.login.model import Login

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
DEFAULT_INTERVAL_S = 5
BROWSER_WAIT_S = 600
TOO_LATE = "Nobody signed in in time. Run `terret login` again."


def sign_in(provider: LoginProvider, *, in_browser: bool) -> Login:
    """Sign a person in: with a code where the provider offers that, and else in a browser on this machine."""
    with _client(provider.client_id, provider.scopes) as client:
        discovery = f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration"
        endpoints = client.request("GET", discovery, withhold_token=True).raise_for_status().json()
        if "device_authorization_endpoint" in endpoints and not in_browser:
            tokens = _device_flow(client, endpoints, provider)
        else:
            tokens = _loopback_flow(client, endpoints, provider)
        login = Login(
            client_id=provider.client_id,
            audience=provider.audience,
            token_endpoint=endpoints["token_endpoint"],
            revocation_endpoint=endpoints.get("revocation_endpoint"),
        )
        return _with_tokens(login, tokens)


def refresh(login: Login) -> Login:
    """The sign-in with a new token."""
    if not login.refresh_token:
        raise Unauthenticated("Your sign-in has expired. Run `terret login`.")
    with _client(login.client_id) as client:
        return _with_tokens(login, client.refresh_token(login.token_endpoint, login.refresh_token))


def revoke(login: Login) -> None:
    """Have the provider end the sign-in, where it can."""
    if login.revocation_endpoint and login.refresh_token:
        with _client(login.client_id) as client:
            answer = client.revoke_token(login.revocation_endpoint, login.refresh_token, "refresh_token")
            answer.raise_for_status()


@contextmanager
def _client(client_id: str, scopes: str | None = None) -> Iterator[OAuth2Client]:
    """A public client, whose failures become Terret's errors."""
    try:
        with OAuth2Client(client_id, scope=scopes, code_challenge_method="S256", timeout=10) as client:
            yield client
    except OAuthError as error:
        cause = f"{error.error} ({error.description})" if error.description else error.error
        raise Unauthenticated(f"The provider did not sign you in: {cause}. Run `terret login`.") from None
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        raise Unavailable(f"The identity provider gave no usable answer: {error!r}.") from None


def _device_flow(client: OAuth2Client, endpoints: Mapping[str, str], provider: LoginProvider) -> Any:
    asked = {"client_id": provider.client_id, "scope": provider.scopes, "audience": provider.audience}
    # Keycloak asks for PKCE here too, where a client is set to require it.
    verifier = secrets.token_urlsafe(48)
    asked |= {"code_challenge": create_s256_code_challenge(verifier), "code_challenge_method": "S256"}
    endpoint = endpoints["device_authorization_endpoint"]
    device = client.request("POST", endpoint, data=asked, withhold_token=True).json()
    if "error" in device:
        raise Refused(f"The provider gave no code: {device['error']}. Try `terret login --browser`.")
    address = device.get("verification_uri_complete") or device["verification_uri"]
    show(err, f"Open {address}, and confirm the code {device['user_code']}.")

    interval_s = float(device.get("interval", DEFAULT_INTERVAL_S))
    deadline = time.monotonic() + float(device["expires_in"])
    while time.monotonic() < deadline:
        time.sleep(interval_s)
        try:
            return client.fetch_token(
                endpoints["token_endpoint"],
                grant_type=DEVICE_GRANT,
                device_code=device["device_code"],
                code_verifier=verifier,
            )
        except OAuthError as error:
            if error.error == "slow_down":
                interval_s += DEFAULT_INTERVAL_S
            elif error.error != "authorization_pending":
                raise
    raise Unauthenticated(TOO_LATE)


def _loopback_flow(client: OAuth2Client, endpoints: Mapping[str, str], provider: LoginProvider) -> Any:
    verifier = secrets.token_urlsafe(48)
    with _CallbackServer() as server:
        client.redirect_uri = f"http://127.0.0.1:{server.server_port}/callback"
        address, _ = client.create_authorization_url(
            endpoints["authorization_endpoint"], server.state, verifier, audience=provider.audience
        )
        show(err, f"Sign in at {address}")
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # it may block
        answer = server.wait_for_answer()
    if "code" not in answer:
        raise OAuthError(answer.get("error", "it sent no code"), answer.get("error_description"))
    return client.fetch_token(endpoints["token_endpoint"], code=answer["code"], code_verifier=verifier)


class _CallbackServer(HTTPServer):
    """Takes the browser's return from the provider."""

    timeout = 1

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Callback)
        self.state = secrets.token_urlsafe(16)
        self.answer: dict[str, str] | None = None

    def wait_for_answer(self) -> dict[str, str]:
        deadline = time.monotonic() + BROWSER_WAIT_S
        while self.answer is None:
            if time.monotonic() > deadline:
                raise Unauthenticated(TOO_LATE)
            self.handle_request()
        return self.answer


class _Callback(BaseHTTPRequestHandler):
    server: _CallbackServer
    timeout = 2  # browsers open spare connections, and send nothing on them

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if query.get("state") != self.server.state:
            return self.send_error(404)
        self.server.answer = query
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can close this page, and go back to the terminal.")

    def log_message(self, *_: Any) -> None:
        """Say nothing: the request's address holds the code."""


def _with_tokens(login: Login, tokens: Mapping[str, Any]) -> Login:
    """Where the audience is the client itself, as with Dex, the ID token is the one that is meant for it."""
    token = tokens["id_token" if login.audience == login.client_id else "access_token"]
    if token.count(".") != 2:
        raise Refused(
            f"The provider's access token is no JWT, so no service could check it. Register {login.audience} "
            "as an API there, or set the issuer's `audience` to its `login_client_id`."
        )
    claims = json.loads(urlsafe_b64decode(token.split(".")[1].encode()))
    refresh_token = tokens.get("refresh_token") or login.refresh_token
    renewed = {"token": token, "expires_at": claims["exp"], "refresh_token": refresh_token}
    return login.model_copy(update=renewed)
