"""Who may do what at the ledger."""

from typing import Annotated

from fastapi import Depends

from terret_ledger.application import LedgerService
from terret_runtime.principals import Principal
from terret_runtime.web.auth import Requires

CanReadLive = Annotated[Principal, Depends(Requires("agent", "auditor"))]
CanReadHistory = Annotated[Principal, Depends(Requires("auditor"))]
CanVerify = Annotated[Principal, Depends(Requires("auditor", "operator"))]
CanErase = Annotated[Principal, Depends(Requires("operator"))]


async def _auditor_of_every_agent(caller: CanReadHistory) -> Principal:
    caller.check_agent(None)
    return caller


CanExport = Annotated[Principal, Depends(_auditor_of_every_agent)]


async def check_entry_access(service: LedgerService, caller: Principal, index: int) -> None:
    """Refuse a caller who is limited to one agent, if the entry is about another."""
    if caller.agent:
        entry = await service.entry(index)
        caller.check_agent(entry.leaf.agent or caller.agent)
