"""One recorded run, and the ways in which files spell its values."""

import re
from collections.abc import Mapping
from math import inf, nan
from typing import NamedTuple
from unicodedata import normalize

from terret.errors import Invalid

MAX_BYTES = 2**30
PASSED = {"1", "true", "t", "yes", "y", "pass", "passed", "ok", "success", "correct", "resolved"}
ZERO_WIDTH = dict.fromkeys([0x200B, 0x2060, 0xFEFF])
ERROR_STATUS = re.compile(
    r"(?<!no.)(error|exception)|crash|timed?.?out|rate.?limit|throttl|quota|overload|unavailable|cancel"
    r"|^(http.?)?[45]\d\d\b",
    re.IGNORECASE,
)
FAILED = {
    "0",
    "false",
    "f",
    "no",
    "n",
    "fail",
    "failed",
    "failure",
    "incorrect",
    "unresolved",
}


class Row(NamedTuple):
    """One recorded run."""

    place: str
    case: str
    score: float | None
    """None where the run ended in an error, or without a score."""
    trial: str | None = None
    cost_usd: float | None = None
    cached: bool = False
    system: str | None = None
    """Which agent made it, in a file that holds several."""
    slices: tuple[str, ...] = ()


def is_blank(value: object) -> bool:
    """Whether a cell is empty."""
    return value is None or (isinstance(value, str) and not value.strip())


def is_error(status: object) -> bool:
    """Whether a status says that the run did not finish, in words or as an HTTP code."""
    return bool(ERROR_STATUS.search(str(status).strip()))


def unless_crashed(score: float | None, crashed: object) -> float | None:
    """Tools write 0 for a run that crashed, which is no wrong answer. Credit that a run earned stands."""
    return None if crashed and not score else score


def label(value: object) -> str:
    """An id as text, so that 7, 7.0 and "7" are one case."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return normalize("NFC", text.translate(ZERO_WIDTH).strip())


def flag(value: object, place: str) -> float | None:
    """1 for a pass or a yes, 0 for a failure or a no, and None for an error."""
    if is_blank(value) or is_error(value):
        return None
    word = str(value).strip().casefold()
    if word in PASSED or number(value) == 1:
        return 1.0
    if word in FAILED or number(value) == 0:
        return 0.0
    raise Invalid(f"{place}: {value!r:.40} is neither true nor false. Put partial credit under `score`.")


def cost(value: object, place: str) -> float | None:
    """Read an amount of dollars. None where the cell gives none."""
    if is_blank(value) or str(value).strip().casefold() in ("na", "n/a", "nan", "null", "none", "-"):
        return None
    found = number(re.sub(r"(?i)usd|\$", "", value) if isinstance(value, str) else value)
    if not 0 <= found < inf:
        raise Invalid(f"{place}: the cost {value!r:.40} is not an amount of dollars.")
    return found


def pick(values: Mapping[str, object], metric: str | None, place: str) -> object:
    """The one metric that counts, where a run has several."""
    if not values:
        return None
    if metric is None and len(values) == 1:
        return next(iter(values.values()))
    if metric is None or metric not in values:
        cause = "there are several metrics" if metric is None else f"there is no metric {metric!r}"
        raise Invalid(f"{place}: {cause}. Name one of {', '.join(values)} with --metric.")
    return values[metric]


def number(value: object) -> float:
    """A cell's number, or NaN. No run's score or cost is in the thousands, so a comma is a decimal point."""
    try:
        return float(value if isinstance(value, int | float) else str(value).replace(",", "."))
    except (ValueError, OverflowError):
        return nan
