from typing import Annotated

from fastapi import APIRouter, Query

from terret.model import Model
from terret_ledger import queries
from terret_ledger.api.parameters import After, AgentFilter, AgentPath, Limit, Scoped
from terret_ledger.changes import Flag, State
from terret_ledger.ledger import Ledger
from terret_ledger.queries import Changes, Comparison, Entries, Exceptions
from terret_runtime.web.auth import Auditor

Word = Annotated[str | None, Query(max_length=500)]
Digest = Annotated[str, Query(pattern="^[0-9a-f]{4,64}$")]


class Period(Model):
    since: str
    entry: int
    digest: str
    canary: str | None


def router(ledger: Ledger) -> APIRouter:
    routes, chain = APIRouter(prefix="/v1", tags=["history"]), ledger.chain

    @routes.get("/entries")
    async def entries(
        scope: Scoped,
        type: Word = None,
        actor: Word = None,
        proposal: Word = None,
        preferences: bool = False,
        after: After = -1,
        limit: Limit = 100,
    ) -> Entries:
        """Oldest first. Preference entries are left out, unless `preferences` or `type` asks for them."""
        return await queries.list_entries(chain, scope, type, actor, proposal, preferences, after, limit)

    @routes.get("/changes")
    async def changes(
        scope: Scoped,
        state: State | None = None,
        flag: Flag | None = None,
        after: After = -1,
        limit: Limit = 100,
    ) -> Changes:
        """Each change that took any step in the period, as it stands now."""
        return await queries.list_changes(chain, scope, state, flag, after, limit)

    @routes.get("/changes/{id}")
    async def change(caller: Auditor, id: str, agent: AgentFilter = None) -> queries.Trace:
        """One change from proposal to release, with its diff and its entries."""
        caller.check_agent(agent or caller.agent)
        return await queries.trace_change(chain, id, agent or caller.agent)

    @routes.get("/exceptions")
    async def exceptions(scope: Scoped, after: After = -1, limit: Limit = 100) -> Exceptions:
        """Breaches of the controls and losses of entries, as the ledger finds them by itself."""
        return await queries.list_exceptions(chain, scope, after, limit)

    @routes.get("/agents/{agent}/timeline")
    async def timeline(_: Auditor, agent: AgentPath) -> list[Period]:
        """What was served, from when."""
        return [
            Period(
                since=one.since, entry=one.entry, digest=one.digest, canary=one.canary and one.canary.digest
            )
            for one in await queries.timeline(chain, agent)
        ]

    @routes.get("/agents/{agent}/diff")
    async def diff(_: Auditor, agent: AgentPath, old: Digest, new: Digest) -> Comparison:
        """Two recorded versions, each named by the start of its digest."""
        return await queries.compare(chain, agent, old, new)

    @routes.get("/agents/{agent}/unreviewed")
    async def unreviewed(_: Auditor, agent: AgentPath) -> Comparison:
        """All that has gone live since an independent person last approved a release."""
        return await queries.since_review(chain, agent)

    return routes
