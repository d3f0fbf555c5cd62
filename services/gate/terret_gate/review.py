"""What a reviewer must know beside a change's own verdict: all that it releases, and any cause for care."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.gate.changes import OPEN, Caution, Change, ChangeInReview, State, Totals
from terret.events import Actor
from terret.events.gate import RunsInspected
from terret_gate import tables
from terret_gate.agent import Agent
from terret_gate.agent.releases import revisions
from terret_gate.events import JudgementStarted
from terret_gate.gate import Gate
from terret_gate.statistics import Verdict
from terret_gate.totals import Step, running_totals
from terret_gate.views import seen_by, sees_evidence
from terret_runtime.web.principals import Principal

TURNED_DOWN: tuple[State, ...] = ("declined", "rolled back", "voided")


def inspections_stream(agent: str) -> str:
    return f"inspections/{agent}"


async def in_review(
    gate: Gate, name: str, agent: Agent, changes: Sequence[Change], caller: Principal
) -> list[ChangeInReview]:
    """The changes as this caller may see them.

    Load `agent` before the changes. A revision is then never newer than the evidence that is shown with it.
    """
    unreleased: list[Change] = []
    turned_down: list[Change] = []
    totals: dict[str, Totals] = {}
    inspections: list[RunsInspected] = []
    if any(change.state in OPEN for change in changes):
        async with gate.database.read() as sql:
            unreleased = await unreleased_changes(sql, name, agent)
            turned_down = await _in_states(sql, name, TURNED_DOWN)
            if sees_evidence(caller):
                totals = await _totals(sql, name, agent.live, unreleased)
    if sees_evidence(caller):
        records = await gate.log.read(inspections_stream(name))
        inspections = [record.event for record in records if isinstance(record.event, RunsInspected)]

    cautions = _Cautions(turned_down, inspections)
    chain_cautions = cautions.along(unreleased)
    revision_of = revisions(agent)
    return [
        ChangeInReview(
            **dict(seen_by(change, caller)),
            release=totals.get(change.id),
            cautions=chain_cautions.get(change.id) or tuple(cautions.about(change)),
            revision=revision_of.get(change.id),
        )
        for change in changes
    ]


async def unreleased_changes(sql: AsyncConnection, name: str, agent: Agent) -> list[Change]:
    """The accepted changes that lead from live to best. Empty where `agent` is out of date."""
    by_id = {change.id: change for change in await _in_states(sql, name, ("waiting", "canary"))}
    if any(proposal.id not in by_id for proposal in agent.unreleased):
        return []
    return [by_id[proposal.id] for proposal in agent.unreleased]


class _Cautions:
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

    def about(self, change: Change) -> Iterator[Caution]:
        if change.kind in ("recheck", "pilot"):
            return
        if change.state in OPEN:
            for earlier in self._turned_down.get(_content(change), ()):
                text = f"{change.id} repeats {earlier.id}, which was {earlier.state}: {earlier.ending}"
                yield Caution(kind="repeat", change=change.id, earlier=[earlier.id], text=text)
        for author in change.authors:
            yield from self._about_author(change, author)

    def _about_author(self, change: Change, author: Actor) -> Iterator[Caution]:
        readings = [
            reading
            for reading in self._inspections
            if reading.cases and reading.at < change.at and _same_person(reading.actor, author)
        ]
        if not readings:
            return
        earlier = list(dict.fromkeys(reading.change for reading in readings))
        cases = sum(reading.cases for reading in readings)
        text = (
            f"{author.name}, an author of {change.id}, had read held-out cases before proposing it, "
            f"last on {readings[-1].at:%Y-%m-%d}. Cases read: {cases:,}. "
            "Its verdict may overstate its gain on new cases."
        )
        yield Caution(kind="inspection", change=change.id, earlier=earlier, text=text)


def _same_person(reader: Actor, author: Actor) -> bool:
    return reader.name == author.name or (reader.single_operator and author.single_operator)


def _content(change: Change) -> str | None:
    """Equal for two changes that ask for the same version, or for the same controls."""
    return change.controls.model_dump_json() if change.controls else change.digest


async def _in_states(sql: AsyncConnection, name: str, states: Sequence[State]) -> list[Change]:
    table = tables.changes
    query = select(table.c.body).where(table.c.agent == name, table.c.state.in_(states))
    return [Change.model_validate_json(body) for body in await sql.scalars(query.order_by(table.c.position))]


async def _totals(sql: AsyncConnection, name: str, live: str, chain: Sequence[Change]) -> dict[str, Totals]:
    steps = []
    for change in chain:
        step = await _step(sql, name, change)
        if step is None:
            break
        steps.append(step)
    return {change.id: totals for change, totals in zip(chain, running_totals(live, steps), strict=False)}


async def _step(sql: AsyncConnection, name: str, change: Change) -> Step | None:
    """None where the change has no measured gain."""
    evidence = change.evidence or {}
    if evidence.get("gain") is None or not change.parent or not change.digest:
        return None
    verdict = Verdict.model_validate({key: evidence[key] for key in evidence if key in Verdict.model_fields})
    against = change.parent
    if change.claim != "better":
        query = select(tables.judgements.c.started).filter_by(agent=name, change=change.id)
        started = JudgementStarted.model_validate_json((await sql.execute(query)).scalar_one())
        against = started.asked.terms.anchor
    return Step(
        digest=change.digest,
        gain_from=against,
        gain=verdict.gain or 0,
        low=verdict.low,
        high=verdict.high,
        confidence=verdict.confidence,
        cost_from=change.parent if change.claim == "cheaper" else against,
        added_cost=verdict.added_cost,
    )
