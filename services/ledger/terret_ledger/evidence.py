"""The evidence pack: a period's report for people and spreadsheets, and the entries that prove it."""

import asyncio
import csv
import io
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import func, select

from terret.events.gate import RunsInspected
from terret.ledger.entry import Line, encode, timestamp
from terret.ledger.notes import Note
from terret.ledger.pack import Manifest, Scope
from terret.model import now
from terret_ledger import queries
from terret_ledger.catalog import Mark
from terret_ledger.changes import Breach, Change, Measurement, Serving
from terret_ledger.custody import Custody
from terret_ledger.ledger import Ledger
from terret_ledger.projections import Book
from terret_ledger.store import Head
from terret_runtime.tables import parked

MAX_DIFF_CHARS = 20_000
"""On the page. The entry has all of it."""

COLUMNS = (
    "change", "agent", "kind", "summary", "ticket", "commit", "proposed_at", "authors", "parent", "digest",
    "claim", "claimed_gain", "decision", "reason", "measured_gain", "measured_low", "measured_high", "runs",
    "suite", "approvers", "approval_reasons", "approved_at", "released_at", "released_with", "state", "flags",
    "entries", "baseline_score", "baseline_runs", "baseline_failed", "candidate_score", "candidate_runs",
    "candidate_failed", "fixed", "broken", "uncovered",
)  # fmt: skip


@dataclass
class Report:
    """A period as it stood at one checkpoint."""

    scope: Scope
    head: Head
    changes: list[Change]
    exceptions: list[Breach]
    served: dict[str, list[Serving]]
    acts: list[Mark]
    """Entries that are no step of a change, such as a freeze, an erasure or a reading of held-out runs."""
    told: set[int]
    """The entries that the pack has whole."""
    counted: set[int]
    """Those of which it has only the leaf, to show that none of the period is left out."""
    made_at: str = field(default_factory=lambda: timestamp(now()))
    checkpoint: Note = field(default_factory=lambda: Note("", []))
    key: str = ""
    parked: int = 0
    """Messages that reached the ledger and are not recorded yet."""
    diffs: dict[int, str] = field(default_factory=dict)
    """By a change's first entry."""


async def report(ledger: Ledger, scope: Scope) -> Report:
    await ledger.custody.publish()
    found = await ledger.chain.look(lambda head, book: _gather(scope, head, book))
    found.checkpoint, found.key = await ledger.custody.checkpoint(found.head), ledger.custody.keys[-1]
    async with ledger.chain.database.read() as sql:
        found.parked = await sql.scalar(select(func.count()).select_from(parked)) or 0
    return found


async def page(ledger: Ledger, found: Report) -> bytes:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    for change in found.changes:
        if change.released_at and (diff := await queries.diff_of(ledger.chain, change)):
            more = "\n… the rest is in the entry.\n" if len(diff) > MAX_DIFF_CHARS else ""
            found.diffs[change.entries[0]] = diff[:MAX_DIFF_CHARS] + more
    templates = Environment(loader=PackageLoader("terret_ledger"), autoescape=True, undefined=StrictUndefined)
    text = await asyncio.to_thread(templates.get_template("report.html").render, vars(found))
    return text.replace("\0", "�").encode()


def changes_csv(found: Report) -> bytes:
    return _csv(COLUMNS, map(_row, found.changes))


async def pack(ledger: Ledger, found: Report, target: IO[bytes]) -> None:
    """Write all of it as a ZIP, which `terret ledger verify` checks once it is unpacked."""
    breaches = ((one.entry, one.time, one.agent, one.change, one.what) for one in found.exceptions)
    files = {
        "report.html": await page(ledger, found),
        "changes.csv": changes_csv(found),
        "exceptions.csv": _csv(("entry", "time", "agent", "change", "what"), breaches),
    }
    hashes = {name: sha256(data) for name, data in (files | {"entries.jsonl": b""}).items()}
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("entries.jsonl", "w", force_zip64=True) as lines:
            async for entries in ledger.chain.pages(found.head, found.told | found.counted):
                for leaf, line in entries:
                    text = encode(line if leaf.index in found.told else Line(line.leaf, proof=line.proof))
                    lines.write(text + b"\n")
                    hashes["entries.jsonl"].update(text + b"\n")
        manifest = Manifest(
            found.scope, found.checkpoint.text, {name: one.hexdigest() for name, one in hashes.items()}
        )
        for name, data in (files | _signed(ledger.custody, manifest, found.checkpoint)).items():
            await asyncio.to_thread(archive.writestr, name, data)


def _signed(custody: Custody, manifest: Manifest, checkpoint: Note) -> dict[str, bytes]:
    files = {
        "manifest": str(custody.sign(str(manifest))),
        "checkpoint": str(checkpoint),
        "key": "".join(f"{key}\n" for key in reversed(custody.keys)),
    }
    if custody.reply and len(checkpoint.signatures) > len(custody.keys):
        files["witness"] = f"{custody.reply.key}\n"
    return {name: text.encode() for name, text in files.items()}


def _gather(scope: Scope, head: Head, book: Book) -> Report:
    changes, marks = [one.copy() for one in queries.changes_in(book, scope)], [*book.catalog.marks(scope)]
    told = {mark.entry for mark in marks} | {index for change in changes for index in change.entries}
    counted = set(book.catalog.around(book.catalog.period(scope)))
    told |= {record for entry, record in book.erasures.items() if entry in told}
    served = {
        name: _during(agent.timeline, scope)
        for name, agent in book.agents.items()
        if scope.agent in (None, name)
    }
    return Report(
        scope,
        head,
        changes,
        exceptions=[breach for breach in book.breaches if scope.has(breach.agent, breach.time)],
        served=served,
        acts=[mark for mark in marks if _is_act(mark)],
        told=told,
        counted=counted | ({head.size - 1} if head.size else set()),
    )


def _during(timeline: list[Serving], scope: Scope) -> list[Serving]:
    first = max(bisect_right(timeline, scope.since or "", key=lambda one: one.since) - 1, 0)
    return [one for one in timeline[first:] if scope.until is None or one.since < scope.until]


def _row(change: Change) -> list[object]:
    measured, approvals = change.measured, change.approvals
    return [
        *(
            change.id,
            change.agent,
            change.kind,
            change.summary,
            change.ref,
            change.commit,
            change.proposed_at,
        ),
        "; ".join(author.name for author in change.authors),
        *(change.parent, change.digest, change.claim, change.claimed_gain, change.decision, change.reason),
        *(measured and getattr(measured, name) for name in ("gain", "low", "high", "runs", "suite")),
        "; ".join(approval.actor.name for approval in approvals),
        "; ".join(approval.reason for approval in approvals),
        "; ".join(approval.time for approval in approvals),
        *(change.released_at, change.released_with, change.state, "; ".join(change.flags)),
        "; ".join(map(str, change.entries)),
        *_version_cells(measured or Measurement(None, None, None, None, "")),
    ]


def _version_cells(measured: Measurement) -> list[object]:
    cells: list[object] = []
    for totals in (measured.baseline, measured.candidate):
        known = totals if isinstance(totals, dict) else {}
        cells += [known.get(name) for name in ("score", "runs", "failed")]
    uncovered = measured.uncovered if isinstance(measured.uncovered, list) else []
    return [*cells, measured.fixed, measured.broken, "; ".join(map(str, uncovered))]


def _is_act(mark: Mark) -> bool:
    if mark.type == RunsInspected.type:
        return True
    return not mark.changes and ".campaign." not in mark.type


def _csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().replace("\0", "�").encode("utf-8-sig")


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula, also after a separator of its own locale."""
    return re.sub(r"(^|[;\t\r\n])(?=\s*[=+\-@])", r"\1'", cell) if isinstance(cell, str) else cell
