"""The tables that answer queries: versions, shipped files, changes and judgements."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.gate.changes import Approval, Change, State
from terret.events import Event
from terret.events import gate as told
from terret_gate import tables
from terret_gate.events import (
    EmergenciesLapsed,
    FaultFound,
    JudgementEnded,
    JudgementStarted,
    PilotEnded,
    PilotRequested,
    RecheckRequested,
    RunsWrittenOff,
)
from terret_gate.versions import files_of
from terret_runtime.database import insert, upsert
from terret_runtime.eventlog.store import StoredEvent
from terret_runtime.eventlog.transaction import Projection

Update = tuple[str, dict[str, Any]]
"""A change's id, and its fields' new values."""

WITH_FILES = (told.AgentRegistered, told.ProposalReceived, told.ProposalRebased, told.EmergencyRequested)
UNJUDGED = {
    "state": "queued",
    "decision": None,
    "reason": None,
    "evidence": None,
    "approvals": (),
    "rejudged": True,
}
LOOKUP_SIZE = 5_000


async def project_versions(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    rows = [
        {"agent": event.agent, "digest": event.digest, "files": msgspec.json.encode(event.files)}
        for _, _, event, _ in records
        if isinstance(event, WITH_FILES)
    ]
    if rows:
        await sql.execute(insert(sql, tables.versions).on_conflict_do_nothing(), rows)


async def project_shipped(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    for _, _, event, _ in records:
        if isinstance(event, told.AgentRegistered | told.CanaryStarted | told.VersionReleased):
            rows = [
                {"agent": event.agent, "path": path, "sha256": hashlib.sha256(text.encode()).hexdigest()}
                for path, text in (await files_of(sql, event.agent, event.digest)).items()
            ]
            await sql.execute(insert(sql, tables.shipped).on_conflict_do_nothing(), rows)


async def project_judgements(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    table = tables.judgements
    for _, _, event, _ in records:
        if isinstance(event, JudgementStarted):
            row = {"agent": event.agent, "change": event.change, "started": event.model_dump_json().encode()}
            await upsert(sql, table, [{**row, "verdict": None}])
        elif isinstance(event, RunsWrittenOff):
            key = {"agent": event.agent, "change": event.change}
            body = (await sql.execute(select(table.c.started).filter_by(**key))).scalar_one()
            started = event.taken_from(JudgementStarted.model_validate_json(body)).model_dump_json()
            await sql.execute(table.update().filter_by(**key).values(started=started.encode()))
        elif isinstance(event, JudgementEnded) and event.verdict:
            latest = table.update().filter_by(agent=event.agent, change=event.change)
            await sql.execute(latest.values(verdict=event.verdict.model_dump_json().encode()))


async def project_changes(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    by_agent = defaultdict(list)
    for record in records:
        by_agent[record.event.agent].append(record)
    for agent, own in by_agent.items():
        updates = [list(_updates(record.event)) for record in own]
        rows = await _load(sql, agent, list({change for some in updates for change, _ in some}))
        for record, some in zip(own, updates, strict=True):
            if new := _opened(record.event):
                rows[new.id] = (record.position, record.trace, new)
            for key, fields in some:
                position, trace, change = rows[key]
                if "approval" in fields:
                    fields = {"approvals": (*change.approvals, fields["approval"])}
                rows[key] = (position, trace, change.model_copy(update=fields))
        await upsert(sql, tables.changes, [_row(agent, *row) for row in rows.values()])


def _opened(event: Event) -> Change | None:
    match event:
        case told.ProposalReceived():
            fields = {name: value for name, value in event if name in Change.model_fields}
            return Change(id=event.proposal, kind="proposal", state="queued", **fields)
        case told.ControlsProposed():
            kind, state, fields = (
                "controls",
                "waiting",
                {"controls": event.controls, "replaces": event.replaces},
            )
            summary = "A change of the controls"
        case told.EmergencyRequested():
            kind, state, summary = "emergency", "waiting", event.reason
            fields = {"parent": event.parent, "digest": event.digest, "ref": event.ref}
        case RecheckRequested():
            kind, state, summary = "recheck", "queued", "The live version against an earlier one"
            fields = {"parent": event.against, "digest": event.digest, "claim": event.claim}
        case PilotRequested():
            kind, state, summary, fields = "pilot", "queued", "A pilot of the best version", {}
        case _:
            return None
    common = {"id": event.change, "at": event.at, "authors": [event.actor], "summary": summary}
    return Change.model_validate({"kind": kind, "state": state, **common, **fields})


def _updates(event: Event) -> Iterator[Update]:
    yield from _judging(event)
    yield from _reviewing(event)
    yield from _releasing(event)


def _judging(event: Event) -> Iterator[Update]:
    match event:
        case told.ProposalRebased():
            yield event.proposal, {"parent": event.parent, "digest": event.digest, "rebased": True}
        case JudgementStarted():
            yield event.change, {"state": "judging"}
        case FaultFound():
            yield event.change, {"fault": event.fault, "fault_detail": event.detail}
        case told.ProposalJudged():
            yield event.proposal, _answer(event, "waiting" if event.decision == "accepted" else "closed")
        case told.VersionRechecked():
            yield event.change, _answer(event, "closed")
        case PilotEnded(dropped=dropped, reason=reason):
            yield (
                event.change,
                {"state": "closed", "decision": "dropped" if dropped else None, "reason": reason},
            )


def _reviewing(event: Event) -> Iterator[Update]:
    match event:
        case told.ChangeApproved():
            yield event.change, {"approval": Approval(actor=event.actor, reason=event.reason, at=event.at)}
        case told.ChangeDeclined():
            yield from _end([event.change], "declined", f"{event.actor.name} declined it. {event.reason}")
            yield from _end(event.voided, "voided", f"It was built on {event.change}, which was declined.")
        case told.ControlsWithdrawn():
            yield from _end([event.change], "withdrawn", f"{event.actor.name} applied other controls.")
        case told.ControlsChanged():
            yield event.change, {"state": "released"}
            yield from ((change, UNJUDGED) for change in event.stale)


def _releasing(event: Event) -> Iterator[Update]:
    match event:
        case told.CanaryStarted():
            yield from ((change, {"state": "canary"}) for change in event.proposals)
        case told.CanaryEnded(promoted=True):
            yield event.change, {"ending": event.reason}
        case told.CanaryEnded():
            yield from _end([event.change], "rolled back", event.reason)
            yield from _end(event.voided, "voided", f"The canary of {event.change} was rolled back.")
        case told.VersionReleased():
            yield from ((change, {"state": "released"}) for change in {event.change, *event.proposals})
            yield from ((change, UNJUDGED) for change in event.stale)
        case told.VersionRolledBack():
            yield from _end(event.undone, "rolled back", f"{event.actor.name} rolled it back. {event.reason}")
            yield from _end(event.voided, "voided", "It was built on a version that was rolled back.")
            yield from ((change, {"state": "released", "ending": None}) for change in event.restored)
        case EmergenciesLapsed():
            yield from _end(event.changes, "voided", "Another version went live before it was approved.")


def _answer(event: told.ProposalJudged | told.VersionRechecked, state: State) -> dict[str, Any]:
    return {"state": state, "decision": event.decision, "reason": event.reason, "evidence": event.evidence}


def _end(changes: Iterable[str], state: State, why: str) -> Iterator[Update]:
    return ((change, {"state": state, "ending": why.strip()}) for change in changes)


async def _load(
    sql: AsyncConnection, agent: str, ids: list[str]
) -> dict[str, tuple[int, str | None, Change]]:
    table, found = tables.changes, {}
    for at in range(0, len(ids), LOOKUP_SIZE):
        query = select(table).where(table.c.agent == agent, table.c.id.in_(ids[at : at + LOOKUP_SIZE]))
        for row in await sql.execute(query):
            found[row.id] = (row.position, row.trace, Change.model_validate_json(row.body))
    return found


def _row(agent: str, position: int, trace: str | None, change: Change) -> dict[str, Any]:
    body = change.model_dump_json().encode()
    return {
        "agent": agent,
        "id": change.id,
        "position": position,
        "state": change.state,
        "trace": trace,
        "body": body,
    }


PROJECTIONS = [
    Projection([tables.versions], project_versions),
    Projection([tables.shipped], project_shipped),
    Projection([tables.changes], project_changes),
    Projection([tables.judgements], project_judgements),
]
