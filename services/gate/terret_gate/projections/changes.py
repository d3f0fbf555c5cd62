"""Each change as it stands now, which is what the API and the pages show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.api.gate.changes import Approval, Change, State
from terret.events import Event
from terret.events import gate as public
from terret_gate.domain import events as private
from terret_gate.tables import changes
from terret_runtime.database import upsert
from terret_runtime.eventlog.store import StoredEvent

IDS_A_QUERY = 5_000
QUEUED_AGAIN = {
    "state": "queued",
    "decision": None,
    "reason": None,
    "evidence": None,
    "approvals": (),
    "rejudged": True,
}


class Row(NamedTuple):
    """A change, with the position and the trace of the event that opened it."""

    position: int
    trace: str | None
    change: Change


class Update(NamedTuple):
    """What an event does to one change."""

    id: str
    fields: dict[str, Any]
    approval: Approval | None = None


async def project_changes(sql: AsyncConnection, records: Sequence[StoredEvent]) -> None:
    """Open and update the changes that these events name."""
    by_agent = defaultdict(list)
    for record in records:
        by_agent[record.event.agent].append(record)
    for agent, own_records in by_agent.items():
        await _project_agent(sql, agent, own_records)


async def _project_agent(sql: AsyncConnection, agent: str, records: Sequence[StoredEvent]) -> None:
    updates_by_record = [_updates(record.event) for record in records]
    updated_ids = {update.id for updates in updates_by_record for update in updates}
    rows = await _load(sql, agent, list(updated_ids))
    for record, updates in zip(records, updates_by_record, strict=True):
        if opened := _opened(record.event):
            rows[opened.id] = Row(record.position, record.trace, opened)
        for update in updates:
            row = rows[update.id]
            rows[update.id] = row._replace(change=_updated(row.change, update))
    await upsert(sql, changes, [_columns(agent, row) for row in rows.values()])


def _opened(event: Event) -> Change | None:
    """The change that the event begins, if it begins one."""
    fields: dict[str, Any]
    match event:
        case public.ProposalReceived():
            fields = {name: value for name, value in event if name in Change.model_fields}
            return Change(id=event.proposal, kind="proposal", state="queued", **fields)
        case public.ControlsProposed():
            fields = {"kind": "controls", "state": "waiting", "summary": "A change of the controls"}
            fields |= {"controls": event.controls, "replaces": event.replaces}
        case public.EmergencyRequested():
            fields = {"kind": "emergency", "state": "waiting", "summary": event.reason}
            fields |= {"parent": event.parent, "digest": event.digest, "ref": event.ref}
        case private.RecheckRequested():
            fields = {
                "kind": "recheck",
                "state": "queued",
                "summary": "The live version against an earlier one",
            }
            fields |= {"parent": event.against, "digest": event.digest, "claim": event.claim}
        case private.PilotRequested():
            fields = {"kind": "pilot", "state": "queued", "summary": "A pilot of the best version"}
        case _:
            return None
    return Change(id=event.change, at=event.at, authors=[event.actor], **fields)


def _updates(event: Event) -> list[Update]:
    return [*_judging_updates(event), *_review_updates(event), *_release_updates(event)]


def _judging_updates(event: Event) -> list[Update]:
    match event:
        case public.ProposalRebased():
            return [Update(event.proposal, {"parent": event.parent, "digest": event.digest, "rebased": True})]
        case private.JudgementStarted():
            return [Update(event.change, {"state": "judging"})]
        case private.VerdictsExpired():
            return _set(event.stale, QUEUED_AGAIN)
        case private.FaultFound():
            return [Update(event.change, {"fault": event.fault, "fault_detail": event.detail})]
        case public.ProposalJudged():
            return [_decided(event.proposal, "waiting" if event.decision == "accepted" else "closed", event)]
        case public.VersionRechecked():
            return [_decided(event.change, "closed", event)]
        case private.PilotEnded():
            decision = "dropped" if event.dropped else None
            return [Update(event.change, {"state": "closed", "decision": decision, "reason": event.reason})]
    return []


def _review_updates(event: Event) -> list[Update]:
    match event:
        case public.ChangeApproved():
            return [Update(event.change, {}, Approval(actor=event.actor, reason=event.reason, at=event.at))]
        case public.ChangeDeclined():
            return [
                *_ended([event.change], "declined", f"{event.actor.name} declined it. {event.reason}"),
                *_ended(event.voided, "voided", f"It was built on {event.change}, which was declined."),
            ]
        case public.ControlsWithdrawn():
            return _ended([event.change], "withdrawn", f"{event.actor.name} applied other controls.")
        case public.ControlsChanged():
            return [Update(event.change, {"state": "released"}), *_set(event.stale, QUEUED_AGAIN)]
    return []


def _release_updates(event: Event) -> list[Update]:
    match event:
        case public.CanaryStarted():
            return _set(event.proposals, {"state": "canary"})
        case public.CanaryEnded(promoted=True):
            return [Update(event.change, {"ending": event.reason})]
        case public.CanaryEnded():
            return [
                *_ended([event.change], "rolled back", event.reason),
                *_ended(event.voided, "voided", f"The canary of {event.change} was rolled back."),
            ]
        case public.VersionReleased():
            released = {event.change, *event.proposals}
            return [*_set(released, {"state": "released"}), *_set(event.stale, QUEUED_AGAIN)]
        case public.VersionRolledBack():
            return [
                *_ended(event.undone, "rolled back", f"{event.actor.name} rolled it back. {event.reason}"),
                *_ended(event.voided, "voided", "It was built on a version that was rolled back."),
                *_set(event.restored, {"state": "released", "ending": None}),
            ]
        case private.EmergenciesLapsed():
            return _ended(event.changes, "voided", "Another version went live before it was approved.")
    return []


def _decided(id: str, state: State, event: public.ProposalJudged | public.VersionRechecked) -> Update:
    fields = {"state": state, "decision": event.decision, "reason": event.reason, "evidence": event.evidence}
    return Update(id, fields)


def _ended(ids: Iterable[str], state: State, why: str) -> list[Update]:
    return _set(ids, {"state": state, "ending": why.strip()})


def _set(ids: Iterable[str], fields: dict[str, Any]) -> list[Update]:
    return [Update(id, fields) for id in ids]


def _updated(change: Change, update: Update) -> Change:
    if update.approval:
        change = change.model_copy(update={"approvals": (*change.approvals, update.approval)})
    return change.model_copy(update=update.fields)


async def _load(sql: AsyncConnection, agent: str, ids: list[str]) -> dict[str, Row]:
    rows = {}
    for start in range(0, len(ids), IDS_A_QUERY):
        query = select(changes).where(
            changes.c.agent == agent, changes.c.id.in_(ids[start : start + IDS_A_QUERY])
        )
        for found in await sql.execute(query):
            rows[found.id] = Row(found.position, found.trace, Change.model_validate_json(found.body))
    return rows


def _columns(agent: str, row: Row) -> dict[str, Any]:
    return {
        "agent": agent,
        "id": row.change.id,
        "position": row.position,
        "state": row.change.state,
        "trace": row.trace,
        "body": row.change.model_dump_json().encode(),
    }
