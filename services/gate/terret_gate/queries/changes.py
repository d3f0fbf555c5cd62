"""One change, or a page of an agent's changes."""

from sqlalchemy import select

from terret.api.gate.changes import UNDECIDED, Change, ChangeInReview, Changes, State
from terret_gate.queries.review import in_review
from terret_gate.store import GateStore
from terret_gate.tables import changes
from terret_runtime.principals import Principal


async def get_change(
    store: GateStore, name: str, id: str, caller: Principal, wait: float = 0
) -> ChangeInReview:
    """A change, after waiting up to `wait` seconds for its decision."""

    async def is_decided() -> bool:
        change = await store.change(name, id)
        return change.state not in UNDECIDED

    if wait:
        await store.log.changed.until(is_decided, wait)
    agent = await store.agent(name)
    [change] = await in_review(store, name, agent, [await store.change(name, id)], caller)
    return change


async def list_changes(
    store: GateStore,
    name: str,
    caller: Principal,
    state: State | None = None,
    before: int | None = None,
    limit: int = 50,
) -> Changes:
    """A page of changes, newest first."""
    agent = await store.agent(name)
    query = select(changes.c.position, changes.c.body).filter_by(agent=name)
    if state:
        query = query.filter_by(state=state)
    if before:
        query = query.where(changes.c.position < before)
    async with store.database.read() as sql:
        rows = (await sql.execute(query.order_by(changes.c.position.desc()).limit(limit + 1))).all()
    page = rows[:limit]
    listed = [Change.model_validate_json(row.body) for row in page]
    return Changes(
        changes=await in_review(store, name, agent, listed, caller),
        next=page[-1].position if len(rows) > limit else None,
    )
