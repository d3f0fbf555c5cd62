"""What no request may exceed or hold."""

from starlette.types import Scope

from terret.errors import Invalid

MAX_BODY_BYTES = 2**20
"""A route that takes a harness or a suite states a larger `max_body_size` of its own."""


def refuse_nul(scope: Scope) -> None:
    """Refuse a URL with a NUL character, which PostgreSQL cannot even compare."""
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise Invalid("A URL cannot hold a NUL character.")
