"""What a reviewer must know beside a change's own verdict: all that it releases, and any cause for care."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.gate.changes import OPEN, Caution, Change, ChangeInReview, State, Totals
from terret.api.gate.verdicts import Verdict
from terret.events import Actor
from terret.events.gate import RunsInspected
from terret_gate import tables
from terret_gate.domain import INSPECTIONS, inspections_stream
from terret_gate.domain.approvals import revisions
from terret_gate.domain.state import Agent, ids
from terret_gate.domain.totals import MeasuredChange, running_totals
from terret_gate.parents import released_edits_lacking
from terret_gate.projections.judgements import read_start
from terret_gate.queries.visibility import sees_evidence, visible_part
from terret_gate.store import GateStore
from terret_runtime.principals import Principal

TURNED_DOWN: tuple[State, ...] = ("declined", "rolled back", "voided")


async def in_review(
    store: GateStore, name: str, agent: Agent, changes: Sequence[Change], caller: Principal
) -> list[ChangeInReview]:
    """The changes as this caller may see them.

    Load `agent` before the changes. A revision is then never newer than the evidence that is shown with it.
    """
    unreleased: list[Change] = []
    turned_down: list[Change] = []
    totals: dict[str, Totals] = {}
    inspections: Sequence[RunsInspected] = ()
    if any(change.state in OPEN for change in changes):
        async with store.database.read() as sql:
            unreleased = await unreleased_changes(sql, name, agent)
            turned_down = await changes_in_states(sql, name, TURNED_DOWN)
            if sees_evidence(caller):
                totals = await _totals(sql, name, agent.live, unreleased)
                for change in changes:
                    if change.id in ids(agent.accepted_code):
                        totals |= await _totals(sql, name, agent.live, [change])
    if sees_evidence(caller):
        inspections = await store.log.load(INSPECTIONS, inspections_stream(name))

    cautions = _Cautions(turned_down, inspections)
    cautions_by_change = cautions.along(unreleased)
    for change in changes:
        if change.id in agent.emergencies:
            undoing = await _undoing_cautions(store, name, agent, change.id)
            cautions_by_change[change.id] = (*cautions.about(change), *undoing)
    revision_of = revisions(agent)
    return [
        ChangeInReview(
            **dict(visible_part(change, caller)),
            release=totals.get(change.id),
            cautions=cautions_by_change.get(change.id) or tuple(cautions.about(change)),
            revision=revision_of.get(change.id),
        )
        for change in changes
    ]


async def unreleased_changes(sql: AsyncConnection, name: str, agent: Agent) -> list[Change]:
    """The accepted changes that lead from live to best. Empty where `agent` is out of date."""
    by_id = {change.id: change for change in await changes_in_states(sql, name, ("waiting", "canary"))}
    if any(proposal.id not in by_id for proposal in agent.unreleased):
        return []
    return [by_id[proposal.id] for proposal in agent.unreleased]


async def _undoing_cautions(store: GateStore, name: str, agent: Agent, emergency: str) -> list[Caution]:
    """An emergency release may mean to undo edits, so one from a folder that is behind is not refused."""
    paths = await released_edits_lacking(store, name, agent, agent.emergencies[emergency].digest)
    if not paths:
        return []
    text = (
        f"{emergency} undoes released edits in {', '.join(paths)}. "
        "If that is not meant, its folder is behind: decline it, and start from `terret pull`."
    )
    return [Caution(kind="undoing", change=emergency, earlier=[], text=text)]


class _Cautions:
    """Finds the causes for care about a change."""

    def __init__(self, turned_down: Sequence[Change], inspections: Sequence[RunsInspected]) -> None:
        self._inspections = inspections
        self._turned_down = defaultdict(list)
        for change in turned_down:
            self._turned_down[_content(change)].append(change)

    def along(self, chain: Sequence[Change]) -> dict[str, tuple[Caution, ...]]:
        """For each change of a chain, its own cautions and those of all that it is built on."""
        so_far: tuple[Caution, ...] = ()
        found = {}
        for change in chain:
            so_far += tuple(self.about(change))
            found[change.id] = so_far
        return found

    def about(self, change: Change) -> list[Caution]:
        """The change's own cautions."""
        if change.kind in ("recheck", "pilot"):
            return []
        cautions = []
        if change.state in OPEN:
            for earlier in self._turned_down.get(_content(change), ()):
                text = f"{change.id} repeats {earlier.id}, which was {earlier.state}: {earlier.ending}"
                cautions.append(Caution(kind="repeat", change=change.id, earlier=[earlier.id], text=text))
        for author in change.authors:
            cautions += self._about_author(change, author)
        return cautions

    def _about_author(self, change: Change, author: Actor) -> list[Caution]:
        readings = [
            reading
            for reading in self._inspections
            if reading.cases and reading.at < change.at and _same_person(reading.actor, author)
        ]
        if not readings:
            return []
        earlier = list(dict.fromkeys(reading.change for reading in readings))
        cases = sum(reading.cases for reading in readings)
        text = (
            f"{author.name}, an author of {change.id}, had read held-out cases before proposing it, "
            f"last on {readings[-1].at:%Y-%m-%d}. Cases read: {cases:,}. "
            "Its verdict may overstate its gain on new cases."
        )
        return [Caution(kind="inspection", change=change.id, earlier=earlier, text=text)]


def _same_person(reader: Actor, author: Actor) -> bool:
    return reader.name == author.name or (reader.single_operator and author.single_operator)


def _content(change: Change) -> str | None:
    """Equal for two changes that ask for the same version, or for the same controls."""
    return f"{change.controls.model_dump_json()} {change.digest}" if change.controls else change.digest


async def changes_in_states(sql: AsyncConnection, name: str, states: Sequence[State]) -> list[Change]:
    """The changes that are in any of these states, oldest first."""
    table = tables.changes
    query = select(table.c.body).where(table.c.agent == name, table.c.state.in_(states))
    return [Change.model_validate_json(body) for body in await sql.scalars(query.order_by(table.c.position))]


async def _totals(sql: AsyncConnection, name: str, live: str, chain: Sequence[Change]) -> dict[str, Totals]:
    steps = []
    for change in chain:
        step = await _measured(sql, name, change)
        if step is None:
            break
        steps.append(step)
    return {change.id: totals for change, totals in zip(chain, running_totals(live, steps), strict=False)}


async def _measured(sql: AsyncConnection, name: str, change: Change) -> MeasuredChange | None:
    """None where the change has no measured gain."""
    evidence = change.evidence or {}
    if evidence.get("gain") is None or not change.parent or not change.digest:
        return None
    verdict = Verdict.model_validate({key: evidence[key] for key in evidence if key in Verdict.model_fields})
    against = change.parent
    if change.claim != "better":
        started = await read_start(sql, name, change.id)
        against = started.asked.terms.anchor
    return MeasuredChange(
        digest=change.digest,
        gain_from=against,
        gain=verdict.gain or 0,
        low=verdict.low,
        high=verdict.high,
        confidence=verdict.confidence,
        cost_from=change.parent if change.claim == "cheaper" else against,
        added_cost=verdict.added_cost,
    )
