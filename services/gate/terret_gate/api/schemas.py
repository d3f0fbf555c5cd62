"""The paths, parameters and limits that the routes share. Bodies and replies are in `terret.api.gate`."""

from typing import Annotated

from fastapi import Path, Query

from terret.harness import MAX_BYTES
from terret.model import AGENT_PATTERN

AGENT_PATH = "/v1/agents/{agent}"
HARNESS_BYTES = 8 * MAX_BYTES
"""The largest harness as JSON, where one byte of text can take six."""
APPLICATION_BYTES = 512 * 2**20

AgentInPath = Annotated[str, Path(pattern=AGENT_PATTERN)]
ChangeId = Annotated[str, Path(pattern=r"^[\w.-]{1,128}$")]
PageCursor = Annotated[int | None, Query(ge=1, lt=2**63)]
Amount = Annotated[float | None, Query(ge=0, le=1e9, allow_inf_nan=False)]
