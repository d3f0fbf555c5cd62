"""Gathers what a period's report says."""

from bisect import bisect_right
from dataclasses import dataclass

from terret.ledger.entry import timestamp
from terret.ledger.notes import Note
from terret.ledger.pack import Scope
from terret.model import covers, now
from terret_ledger.chain.checkpoints import CheckpointSigner
from terret_ledger.chain.head import Head
from terret_ledger.chain.view import Chain
from terret_ledger.domain.state import Breach, Change, GovernanceState, Serving
from terret_ledger.projections.catalog import EntrySummary
from terret_ledger.queries.changes import changes_in
from terret_ledger.queries.filters import ChangeFilter
from terret_runtime.messaging.parked import count_parked


@dataclass(frozen=True)
class Report:
    """A period as it stood at one checkpoint."""

    scope: Scope
    made_at: str
    head: Head
    checkpoint: Note
    key: str
    state: GovernanceState
    changes: list[Change]
    counts: dict[str, int]
    """How many changes each of these things happened to in the period."""
    exceptions: list[Breach]
    served: dict[str, list[Serving]]
    entries: list[EntrySummary]
    parked: int
    """How many messages reached the ledger and are not recorded yet."""
    whole_entries: set[int]
    """The entries that a pack has with their bodies."""
    leaf_entries: set[int]
    """Those of which it needs only the leaf, to show that none of the period is left out."""
    proves_completeness: bool


async def gather_report(
    chain: Chain, signer: CheckpointSigner, scope: Scope, shows_others: bool = True
) -> Report:
    """The report on a period. A broken chain gives none.

    A leaf names its agent, so the leaves outside the scope are left out unless it `shows_others`.
    """
    await signer.publish()
    async with chain.held_at_head() as head:
        state = chain.state
        changes = list(changes_in(chain, scope, ChangeFilter()))
        summaries = chain.catalog.search(scope)
        period = chain.catalog.period(scope)
        leaf_entries = set(chain.catalog.entries_around(period))
    if head.size:
        leaf_entries.add(head.size - 1)
    whole_entries = {summary.entry for summary in summaries}
    whole_entries |= {index for change in changes for index in change.entries}
    whole_entries |= {record for index, record in state.erasures.items() if index in whole_entries}
    agents = [name for name in sorted(state.agents) if covers(scope.agent, name)]
    async with chain.database.read() as sql:
        parked = await count_parked(sql)
    return Report(
        scope=scope,
        made_at=timestamp(now()),
        head=head,
        checkpoint=await signer.sign_head(head),
        key=signer.keys[-1],
        state=state,
        changes=changes,
        counts=_count(changes, period),
        exceptions=[breach for breach in state.breaches if scope.has(breach.agent, breach.time)],
        served={name: _served_during(state.agents[name].timeline, scope) for name in agents},
        entries=summaries,
        parked=parked,
        whole_entries=whole_entries,
        leaf_entries=leaf_entries if shows_others else set(),
        proves_completeness=shows_others,
    )


def _served_during(timeline: list[Serving], scope: Scope) -> list[Serving]:
    begun_by_start = bisect_right(timeline, scope.since or "", key=lambda serving: serving.since)
    from_start = timeline[max(begun_by_start - 1, 0) :]
    return [serving for serving in from_start if scope.until is None or serving.since < scope.until]


def _count(changes: list[Change], period: range) -> dict[str, int]:
    def reaching(*states: str) -> list[Change]:
        return [change for change in changes if not change.states_reached(period).isdisjoint(states)]

    served = reaching("released", "canary")
    return {
        "changes": len(changes),
        "took effect": len(reaching("released", "applied")),
        "rolled back": len(reaching("rolled back")),
        "emergencies": sum("emergency" in change.flags for change in served),
        "without independent approval": sum("unreviewed" in change.flags for change in served),
    }
