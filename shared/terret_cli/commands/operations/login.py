"""Signing in to a deployment, and out of it."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Invalid
from terret_cli.commands.base import Answer, command
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret.api.identity import Identity, LoginProvider

app = typer.Typer()
PANEL = "Operating"

UrlArgument = Annotated[str, typer.Argument(envvar="TERRET_URL", help="The deployment.", show_default=False)]


@command(app, panel=PANEL)
def login(
    url: UrlArgument,
    issuer: Annotated[str | None, typer.Option(help="Which provider, where there are several.")] = None,
    browser: Annotated[
        bool, typer.Option("--browser", help="Use a browser on this machine, and no code.")
    ] = False,
) -> Answer:
    """Sign in at a deployment's identity provider. Every command for that `TERRET_URL` then uses it."""
    from terret.api.identity import Identity, LoginProvider
    from terret_cli.api.transport import OPEN, Transport
    from terret_cli.login.flows import sign_in
    from terret_cli.login.store import LoginFile

    urls = {"gate": url.rstrip("/")}
    with closing(Transport(urls, {})) as transport:
        providers = transport.get(OPEN, "/gate/login", list[LoginProvider])
    signed_in = sign_in(_choose(providers, issuer), in_browser=browser)
    with closing(Transport(urls, {}, token=signed_in.token)) as transport:
        identity = transport.get("reviewer", "/gate/v1/me", Identity)
    LoginFile(url).save(signed_in)
    return Answer(identity, [_describe(identity), f"Commands use this sign-in where TERRET_URL is {url}."])


@command(app, panel=PANEL)
def logout(url: UrlArgument) -> Answer:
    """Forget the sign-in to a deployment, and have the provider end it."""
    from terret_cli.login.flows import revoke
    from terret_cli.login.store import LoginFile

    login_file = LoginFile(url)
    signed_in = login_file.read()
    login_file.path.unlink()
    revoke(signed_in)
    return Answer({"url": url}, [f"You are signed out of {url}."])


@command(app, panel=PANEL)
def whoami() -> Answer:
    """Say whom the services take you for, and which roles you hold."""
    with connect(audit=True) as session:
        identity = session.api.gate.me()
    return Answer(identity, [_describe(identity)])


def _choose(providers: list["LoginProvider"], name: str | None) -> "LoginProvider":
    if not providers:
        raise Invalid("No issuer of this deployment has a `login_client_id`. Set TERRET_TOKEN instead.")
    chosen = [provider for provider in providers if name in (None, provider.name)]
    if len(chosen) != 1:
        raise Invalid(f"Give --issuer one of: {', '.join(provider.name for provider in providers)}.")
    return chosen[0]


def _describe(identity: "Identity") -> str:
    return f"You are {identity.name}, and hold {', '.join(identity.roles)}."
