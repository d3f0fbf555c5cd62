"""Terret's errors. Each message is a sentence that names the cause and, if it can, the remedy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx
    from pydantic import ValidationError


class TerretError(Exception):
    """Anything that is shown to a person as it is, with no traceback."""


class Invalid(TerretError):
    """The input is wrong; sending it again will not help."""


class NotFound(Invalid):
    """The input names something that does not exist."""


class TooLarge(Invalid):
    """The input is past a stated limit."""


class Refused(TerretError):
    """The request is well formed, and the answer is no."""


class Unauthenticated(Refused):
    """The caller has not shown who they are."""


class Forbidden(Refused):
    """The caller's roles do not allow this."""


class Unavailable(TerretError):
    """Something that is needed cannot be reached now; trying again may help."""


class DatabaseDown(Unavailable):
    """A service's own store is out, which says nothing of a runner or a model. Work resumes from the log."""


class Throttled(Unavailable):
    """The caller is past its rate."""


MAX_DESCRIBED_FAULTS = 10
PROBLEM = "application/problem+json"
STATUS: dict[type[TerretError], int] = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Refused: 409,
    TooLarge: 413,
    Invalid: 422,
    Throttled: 429,
    TerretError: 500,
    Unavailable: 503,
}
"""The HTTP status of each error."""


def from_response(response: "httpx.Response") -> TerretError:
    """The error that a service answered, or that a proxy before it did."""
    status = response.status_code
    response.read()
    if response.headers.get("Content-Type") == PROBLEM:
        detail = response.json()["detail"]
    else:
        detail = f"{response.url.host} answered {status} {response.reason_phrase}."
    for kind, code in STATUS.items():
        if code == status and kind is not TerretError:
            return kind(detail)
    return Invalid(detail) if 400 <= status < 500 else Unavailable(detail)


def explain(error: "ValidationError") -> str:
    """Say in one line why validation failed."""
    return describe(error.errors())


def describe(faults: Sequence[Mapping[str, Any]]) -> str:
    """Name each bad field and its fault. The values stay out, since they may be held-out or personal."""
    lines = []
    for fault in faults[:MAX_DESCRIBED_FAULTS]:
        field = ".".join(str(part) for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {cause}" if field else cause)
    return "; ".join(lines)
