"""The embedded stack's secrets, which are never made anew beside data that was written under them."""

from pydantic import ValidationError

from terret.errors import Invalid
from terret.services import SERVICES
from terret_cli.credentials import Credentials
from terret_cli.project.state import StateFolder


def read_credentials(state: StateFolder) -> Credentials:
    """The stack's secrets, which are empty only while it has no data."""
    remedy = (
        "Put the file back from a backup. Without it, users' preferences cannot be found or erased, and the "
        f"ledger cannot be signed. To start again with no history, delete {state.folder}."
    )
    try:
        credentials = Credentials.read(state.credentials)
    except ValidationError:
        raise Invalid(f"{state.credentials} is damaged. {remedy}") from None
    for name in SERVICES:
        if name not in credentials.services and state.database(name).exists():
            fault = f"has no secret for the {name}" if state.credentials.exists() else "is missing"
            raise Invalid(
                f"{state.credentials} {fault}, and the data beside it was written under its secrets. {remedy}"
            )
    return credentials
