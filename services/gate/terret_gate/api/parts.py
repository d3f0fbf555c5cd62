"""What the routes have in common."""

from typing import Annotated

from fastapi import Depends, Path

from terret.harness import MAX_BYTES
from terret.model import AGENT_PATTERN
from terret_runtime.web.auth import Requires
from terret_runtime.web.principals import Principal

PREFIX = "/v1/agents/{agent}"
HARNESS_BYTES = 8 * MAX_BYTES
"""As JSON, where one byte of text can take six."""

Name = Annotated[str, Path(pattern=AGENT_PATTERN)]
Id = Annotated[str, Path(pattern=r"^[\w.-]{1,128}$")]

Member = Annotated[Principal, Depends(Requires("author", "reviewer", "operator", "auditor"))]
Overseer = Annotated[Principal, Depends(Requires("reviewer", "operator", "auditor"))]
Examiner = Annotated[Principal, Depends(Requires("reviewer", "auditor"))]
Guardian = Annotated[Principal, Depends(Requires("reviewer", "operator"))]
"""Those who may stop things."""
