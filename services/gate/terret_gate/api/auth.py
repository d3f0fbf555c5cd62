"""The gate's permissions, and the roles that have each."""

from typing import Annotated

from fastapi import Depends

from terret_gate.queries.visibility import CONTROLS_ROLES, EVIDENCE_ROLES
from terret_runtime.principals import ROLES, Principal
from terret_runtime.web.auth import Requires

CanCompareFiles = Annotated[Principal, Depends(Requires(*ROLES))]
CanReadChanges = Annotated[Principal, Depends(Requires("author", *CONTROLS_ROLES))]
CanListAgents = Annotated[Principal, Depends(Requires("author", *CONTROLS_ROLES, any_agent=True))]
CanReadControls = Annotated[Principal, Depends(Requires(*CONTROLS_ROLES))]
CanReadEvidence = Annotated[Principal, Depends(Requires(*EVIDENCE_ROLES))]
CanReadRuns = Annotated[Principal, Depends(Requires("inspector"))]

CanApply = Annotated[Principal, Depends(Requires("operator"))]
CanRetire = Annotated[Principal, Depends(Requires("operator"))]
CanPropose = Annotated[Principal, Depends(Requires("author"))]
CanReview = Annotated[Principal, Depends(Requires("reviewer"))]
"""It also covers lifting a freeze, renewing the allowance, and spending that on rechecks and pilots."""
CanRollBack = Annotated[Principal, Depends(Requires("reviewer", "operator"))]
"""It also covers freezing, and asking for an emergency release."""
