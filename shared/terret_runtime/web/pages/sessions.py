"""Sessions: a signed cookie that names who is signed in, and the CSRF token that goes with it."""

from fastapi import Request, Response

from terret.errors import Forbidden
from terret_runtime.issuers import ProviderPrincipal
from terret_runtime.principals import Principal, Token
from terret_runtime.web.pages.site import Pages, redirect
from terret_runtime.web.pages.tickets import SESSION

MAX_RETURN_PATH = 1_000


def begin_session(request: Request, principal: Principal, seconds: float, back: str) -> Response:
    """Set the session's cookie, and go back to the page that asked for a sign-in."""
    pages = Pages.of(request)
    request.scope["caller"] = principal
    subject = principal.sha256 if isinstance(principal, Token) else principal.model_dump_json()
    response = redirect(safe_return_path(pages, back))
    pages.set_cookie(request, response, SESSION, pages.tickets.issue(SESSION, subject, seconds))
    return response


def session_principal(pages: Pages, subject: str | None) -> Principal | None:
    """Whom a session's subject names. A token is looked up each time, so revoking it ends its sessions."""
    if subject is None:
        return None
    if subject.startswith("{"):  # a provider named them
        principal = ProviderPrincipal.model_validate_json(subject)
        return principal if principal.issuer in pages.providers else None
    hashes_by_id = {token.id: token.sha256 for token in pages.settings.tokens}  # a link holds only ids
    return pages.authenticator.find_token(hashes_by_id.get(subject, subject))


async def check_cookie(request: Request, purpose: str) -> str | None:
    """The subject of the request's cookie. A form must also bear the CSRF token that its page was given."""
    pages = Pages.of(request)
    request.scope["purpose"] = purpose
    ticket = pages.cookie(request, purpose)
    subject = pages.tickets.subject(purpose, ticket)
    if subject is None:
        return None
    request.scope["csrf"] = pages.tickets.sign("form", ticket)
    if request.method != "GET":
        sent = (await request.form()).get("csrf")
        if not isinstance(sent, str) or not pages.tickets.verify("form", ticket, sent):
            raise Forbidden("This form is out of date, so nothing was done. Load its page again.")
    return subject


def safe_return_path(pages: Pages, back: str) -> str:
    """`back` if it is a path of this service, and else its home, so that no link is an open redirect."""
    home = f"/{pages.service}/"
    return back if back.startswith(home) and len(back) < MAX_RETURN_PATH else home
