"""Routes that tell what happened: entries, changes, exceptions and versions."""

from fastapi import APIRouter

from terret.api.ledger import (
    ChangePage,
    ChangeTrace,
    EntryPage,
    ExceptionPage,
    LivePeriod,
    VersionDiff,
)
from terret_ledger import queries
from terret_ledger.api.auth import CanReadHistory
from terret_ledger.api.schemas import (
    After,
    AgentPath,
    DigestPrefix,
    Limit,
    ReadableAgent,
    ReadableScope,
    WantedChanges,
    WantedEntries,
)
from terret_ledger.application import LedgerService


def router(service: LedgerService) -> APIRouter:
    """The history routes."""
    routes = APIRouter(tags=["history"])
    chain = service.chain

    @routes.get("/entries")
    async def entries(
        scope: ReadableScope,
        wanted: WantedEntries,
        after: After = -1,
        limit: Limit = 100,
    ) -> EntryPage:
        """Entries, oldest first. Preference entries only if `preferences` or `type` asks for them."""
        return await queries.list_entries(chain, scope, wanted, after, limit)

    @routes.get("/changes")
    async def changes(
        scope: ReadableScope,
        wanted: WantedChanges,
        after: After = -1,
        limit: Limit = 100,
    ) -> ChangePage:
        """Each change that took any step in the period, as it stands now."""
        return await queries.list_changes(chain, scope, wanted, after, limit)

    @routes.get("/changes/{id}")
    async def change(id: str, agent: ReadableAgent) -> ChangeTrace:
        """One change from proposal to release, with its diff and its entries."""
        return await queries.trace_change(chain, id, agent)

    @routes.get("/exceptions")
    async def exceptions(scope: ReadableScope, after: After = -1, limit: Limit = 100) -> ExceptionPage:
        """Breaches of the controls and losses of entries, as the ledger finds them by itself."""
        return await queries.list_exceptions(chain, scope, after, limit)

    @routes.get("/agents/{agent}/timeline")
    async def timeline(_: CanReadHistory, agent: AgentPath) -> list[LivePeriod]:
        """What was served, from when."""
        return await queries.timeline(chain, agent)

    @routes.get("/agents/{agent}/diff")
    async def diff(_: CanReadHistory, agent: AgentPath, old: DigestPrefix, new: DigestPrefix) -> VersionDiff:
        """The diff of two recorded versions, each named by the start of its digest."""
        return await queries.compare(chain, agent, old, new)

    @routes.get("/agents/{agent}/unreviewed")
    async def unreviewed(_: CanReadHistory, agent: AgentPath) -> VersionDiff:
        """All that has gone live since an independent person last approved a release."""
        return await queries.since_review(chain, agent)

    return routes
