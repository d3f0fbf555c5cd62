"""Who may do what. Each permission is a route's dependency, and gives the caller."""

from typing import Annotated

from fastapi import Depends

from terret_runtime.principals import Principal
from terret_runtime.web.auth import Requires

CanConfigure = Annotated[Principal, Depends(Requires("operator"))]
CanStartCampaign = Annotated[Principal, Depends(Requires("author"))]
CanCancelCampaign = Annotated[Principal, Depends(Requires("author", "operator"))]
CanRead = Annotated[Principal, Depends(Requires("author", "reviewer", "auditor", "operator"))]
CanListAgents = Annotated[
    Principal, Depends(Requires("author", "reviewer", "auditor", "operator", any_agent=True))
]
