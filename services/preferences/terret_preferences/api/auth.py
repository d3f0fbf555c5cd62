"""Who may call what."""

from typing import Annotated

from fastapi import Depends

from terret_runtime.principals import Principal
from terret_runtime.web.auth import Requires

CanSendFeedback = Annotated[Principal, Depends(Requires("agent", any_agent=True))]
CanActForUsers = Annotated[Principal, Depends(Requires("agent"))]
CanManageSkills = Annotated[Principal, Depends(Requires("agent", "operator"))]
CanDiscardFeedback = Annotated[Principal, Depends(Requires("operator"))]
CanExportMiner = Annotated[Principal, Depends(Requires("operator"))]
