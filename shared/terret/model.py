"""The base of every record that Terret stores or sends, and the field types that they share."""

import re
import secrets
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

AGENT_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"

AgentName = Annotated[str, Field(pattern=AGENT_PATTERN)]
"""Safe as it stands in a NATS subject, a URL and a file name."""

Score = Annotated[float, Field(ge=0, le=1)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


M = TypeVar("M", bound=BaseModel)


def read_settings(kind: type[M], stored: object) -> M:
    """Settings as an event holds them. One that no longer exists is passed over, so old logs open."""
    return kind.model_validate(stored, extra="ignore")


def is_agent_name(name: str) -> bool:
    """Whether an agent can have this name."""
    return re.fullmatch(AGENT_PATTERN, name) is not None


def covers(patterns: str | None, agent: str) -> bool:
    """Whether an agent is among some: names with commas between, where `*` is any text. None is all."""
    return patterns is None or any(fnmatchcase(agent, pattern) for pattern in patterns.split(","))


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """Short enough to type, as in `terret approve ID`."""
    return secrets.token_hex(6)
