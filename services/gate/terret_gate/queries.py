"""What routes and pages ask of the gate. Whatever takes a caller gives only what that caller may see."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Select, select

from terret.api.gate.agents import Allowance, CanaryStatus, Status
from terret.api.gate.changes import UNDECIDED, Change, ChangeInReview, Changes, Progress, State
from terret.api.operations import Problem
from terret.errors import Invalid, NotFound
from terret.events import Event, parse_event
from terret_gate import canaries, review, tables
from terret_gate.agent.judgements import RENEW
from terret_gate.agent.releases import approved_version, serving_version
from terret_gate.agent.state import id_of
from terret_gate.events import FaultFound, JudgementStarted
from terret_gate.gate import Gate, stream
from terret_gate.views import sees_controls, sees_evidence
from terret_runtime.tables import events
from terret_runtime.web.principals import Principal

LATEST_ROLLED_BACK = 50
AFTER_A_FAULT = (
    "Mend the cause, then propose again or run `terret plan --pilot`. The next judgement clears this."
)


async def agents(gate: Gate) -> list[str]:
    async with gate.database.read() as sql:
        return list(await sql.scalars(select(tables.versions.c.agent).distinct().order_by("agent")))


async def problems(gate: Gate) -> list[Problem]:
    """What `terret doctor` reports."""
    found = []
    for name in await agents(gate):
        agent = await gate.agent(name)
        if not agent.open:
            closed = f"The gate is closed for {name}: its attempts or its budget are spent."
            found.append(Problem(closed, RENEW))
        latest = await latest_event(gate, name, JudgementStarted, FaultFound)
        if isinstance(latest, FaultFound):
            what = f"The latest judgement for {name}, of {latest.change}, gave no verdict. {latest.detail}"
            found.append(Problem(what, AFTER_A_FAULT))
    async with gate.database.read() as sql:
        for name, change, body in await sql.execute(select(tables.progress)):
            if cause := Progress.model_validate_json(body).paused:
                remedy = f"It goes on once runs work again. `terret decline {change}` ends it."
                found.append(Problem(f"A judgement for {name} is paused. {cause}", remedy))
    return found


async def latest_event(gate: Gate, name: str, *kinds: type[Event]) -> Event | None:
    """The agent's most recent event of any of these kinds."""
    query = (
        select(events.c.type, events.c.data)
        .where(events.c.stream == stream(name), events.c.type.in_([kind.type for kind in kinds]))
        .order_by(events.c.version.desc())
        .limit(1)
    )
    async with gate.database.read() as sql:
        row = (await sql.execute(query)).first()
    return parse_event(row.type, row.data) if row else None


async def status(gate: Gate, name: str, caller: Principal, digest: str | None = None) -> Status:
    agent = await gate.agent(name)
    policy = agent.policy
    async with gate.database.read() as sql:
        bodies = await sql.scalars(_changes(name, ["waiting"]).with_only_columns(tables.changes.c.body))
        waiting = [Change.model_validate_json(body) for body in bodies]
        version = select(tables.versions.c.digest).filter_by(agent=name, digest=digest)
        known = None if digest is None else bool(await sql.scalar(version))
    canary = None
    if running := agent.canary:
        evidence = await canaries.weigh(gate, name, agent, running) if sees_evidence(caller) else None
        share = running.policy.canary.share
        canary = CanaryStatus(change=running.change, digest=running.digest, share=share, evidence=evidence)
    allowance = Allowance(
        attempts=policy.attempts,
        attempts_used=agent.attempts,
        budget_usd=policy.budget_usd,
        spent_usd=agent.spent_usd,
    )
    return Status(
        agent=name,
        best=agent.best,
        live=agent.live,
        serving=serving_version(agent),
        approved=approved_version(agent),
        frozen=agent.frozen,
        open=agent.open,
        approvals=policy.approvals,
        awaiting=await review.in_review(gate, name, agent, waiting[::-1], caller),
        queued=[id_of(one) for one in agent.queue],
        canary=canary,
        allowance=allowance if sees_controls(caller) else None,
        known=known,
    )


async def change(gate: Gate, name: str, id: str, caller: Principal, wait: float = 0) -> ChangeInReview:
    """Waits up to `wait` seconds for its decision."""

    async def decided() -> Change | None:
        return None if (found := await whole_change(gate, name, id)).state in UNDECIDED else found

    if wait:
        await gate.log.changed.until(decided, wait)
    agent = await gate.agent(name)
    [found] = await review.in_review(gate, name, agent, [await whole_change(gate, name, id)], caller)
    return found


async def whole_change(gate: Gate, name: str, id: str) -> Change:
    async with gate.database.read() as sql:
        body = await sql.scalar(select(tables.changes.c.body).filter_by(agent=name, id=id))
    if body is None:
        await gate.agent(name)
        raise NotFound(f"{name} has no change {id}. `terret status` lists those that await review.")
    return Change.model_validate_json(body)


async def changes(
    gate: Gate,
    name: str,
    caller: Principal,
    state: State | None = None,
    before: int | None = None,
    limit: int = 50,
) -> Changes:
    """Newest first."""
    agent = await gate.agent(name)
    query = _changes(name, [state] if state else None).limit(limit + 1)
    async with gate.database.read() as sql:
        rows = (await sql.execute(query.where(tables.changes.c.position < before) if before else query)).all()
    listed = [Change.model_validate_json(row.body) for row in rows[:limit]]
    return Changes(
        changes=await review.in_review(gate, name, agent, listed, caller),
        next=rows[limit - 1].position if len(rows) > limit else None,
    )


async def rolled_back(gate: Gate, name: str) -> list[tuple[str, str]]:
    """The latest changes that were rolled back, newest first, each as its parent and its version."""
    async with gate.database.read() as sql:
        rows = await sql.execute(_changes(name, ["rolled back"]).limit(LATEST_ROLLED_BACK))
    found = (Change.model_validate_json(row.body) for row in rows)
    return [(one.parent, one.digest) for one in found if one.parent and one.digest]


async def retired(gate: Gate, name: str) -> dict[str, list[str]]:
    """The paths that were once served and that live lacks, with the SHA-256 of each text that they had."""
    live, found = await gate.files(name, (await gate.agent(name)).live), defaultdict(list)
    async with gate.database.read() as sql:
        for path, sha256 in await sql.execute(
            select(*tables.shipped.c["path", "sha256"]).filter_by(agent=name)
        ):
            if path not in live:
                found[path].append(sha256)
    return found


async def find_version(gate: Gate, name: str, start: str) -> str:
    versions = tables.versions
    query = select(versions.c.digest).where(versions.c.agent == name, versions.c.digest.startswith(start))
    async with gate.database.read() as sql:
        found = list(await sql.scalars(query.limit(2)))
    if len(found) != 1:
        raise Invalid(f"{start} names {'more than one' if found else 'no'} version of {name}.")
    return str(found[0])


def _changes(name: str, states: Sequence[State] | None) -> Select[int, bytes]:
    table = tables.changes
    query = (
        select(table.c.position, table.c.body).where(table.c.agent == name).order_by(table.c.position.desc())
    )
    return query.where(table.c.state.in_(states)) if states else query
