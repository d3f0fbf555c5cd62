"""Who may do what at the ledger."""

from typing import Annotated

from fastapi import Depends

from terret_ledger.application import LedgerService
from terret_runtime.principals import Principal
from terret_runtime.web.auth import Requires

CanReadLive = Annotated[Principal, Depends(Requires("agent", "auditor"))]
CanReadHistory = Annotated[Principal, Depends(Requires("auditor"))]
CanSearchHistory = Annotated[Principal, Depends(Requires("auditor", any_agent=True))]
"""For routes that keep to `caller.agents`, or that show nothing of any agent."""
CanExport = Annotated[Principal, Depends(Requires("auditor"))]
CanVerify = Annotated[Principal, Depends(Requires("auditor", "operator", any_agent=True))]
CanErase = Annotated[Principal, Depends(Requires("operator", any_agent=True))]


async def check_entry_access(service: LedgerService, caller: Principal, index: int) -> None:
    """Refuse a caller who is limited to some agents, if the entry is about another."""
    if caller.agents is not None:
        entry = await service.entry(index)
        if entry.leaf.agent:
            caller.check_agent(entry.leaf.agent)
