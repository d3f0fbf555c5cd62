"""One recorded run, and the ways in which files spell its values."""

import re
from collections.abc import Mapping
from math import inf, nan
from typing import NamedTuple
from unicodedata import normalize

from terret.errors import Invalid

PASSED = {"1", "true", "t", "yes", "y", "pass", "passed", "ok", "success", "correct", "resolved"}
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
    return normalize("NFC", text.strip())


def score(value: object, place: str) -> float | None:
    """Read a score from 0 to 1, or a percentage. None where the cell is empty."""
    if is_blank(value):
        return None
    percent = isinstance(value, str) and value.strip().endswith("%")
    found = _number(str(value).strip()[:-1]) / 100 if percent else _number(value)
    if not 0 <= found <= 1:
        raise Invalid(f"{place}: the score {value!r:.40} is not a number from 0 to 1.")
    return found


def flag(value: object, place: str) -> float | None:
    """1 for a pass or a yes, 0 for a failure or a no, and None for an error."""
    if is_blank(value) or is_error(value):
        return None
    word = str(value).strip().casefold()
    if word in PASSED or _number(value) == 1:
        return 1.0
    if word in FAILED or _number(value) == 0:
        return 0.0
    raise Invalid(f"{place}: {value!r:.40} is neither true nor false. Put partial credit under `score`.")


def cost(value: object, place: str) -> float | None:
    """Read an amount of dollars. None where the cell gives none."""
    if is_blank(value) or str(value).strip().casefold() in ("na", "n/a", "nan", "null", "none", "-"):
        return None
    found = _number(re.sub(r"(?i)usd|\$", "", value) if isinstance(value, str) else value)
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


def _number(value: object) -> float:
    """NaN where it is none. No run's score or cost is in the thousands, so a comma is a decimal point."""
    try:
        return float(value if isinstance(value, int | float) else str(value).replace(",", "."))
    except (ValueError, OverflowError):
        return nan
