"""The ledger's entries, changes and live versions."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType

from terret.api.ledger import (
    ChangeTrace,
    ListedBreach,
    ListedChange,
    ListedEntry,
    LiveVersion,
    Page,
    VersionDiff,
)
from terret.events import Actor
from terret_cli.api.payloads import EntryBody, VersionResults
from terret_cli.console import points, short, table
from terret_cli.render.changes import describe_versions


def entry_table(entries: Sequence[ListedEntry]) -> RenderableType:
    """One row for each entry."""
    columns = ("#", "time (UTC)", "what", "change", "who", "detail")
    return table(columns, map(_entry_row, entries), unfolded="change")


def change_table(changes: Sequence[ListedChange]) -> RenderableType:
    """One row for each change."""
    columns = ("change", "summary", "by", "claimed", "measured", "approved by", "state")
    return table(columns, map(_change_row, changes), unfolded="change")


def exception_table(breaches: Sequence[ListedBreach]) -> RenderableType:
    """One row for each breach of the controls."""
    if not breaches:
        return "No exceptions."
    rows = [
        (str(breach.entry), _time(breach.time), breach.agent or "", breach.change or "", breach.what)
        for breach in breaches
    ]
    return table(("entry", "time (UTC)", "agent", "change", "what"), rows)


def describe_page_end(page: Page) -> Iterator[str]:
    """Why a list may not be complete."""
    if page.next is not None:
        yield f"There is more: add --after {page.next}."
    if page.alarm:
        yield f"The chain is broken, so this may end early. {page.alarm}"


def describe_change(change: ChangeTrace) -> Iterator[RenderableType]:
    """A change from proposal to release, with its entries and its diff."""
    for label, fact in _facts(change).items():
        if fact:
            yield f"{label:<12}{fact}"
    if change.measured:
        yield from describe_versions(VersionResults.read(change.measured.model_dump()))
    yield entry_table(change.history)
    yield change.diff or ""


def describe_live(live: LiveVersion) -> Iterator[str]:
    """A live version, with the text of its files."""
    yield f"Version {live.digest}, served from {_time(live.since)} UTC (entry {live.entry})."
    if live.canary:
        yield f"{live.canary.share:.0%} of users had the canary {live.canary.digest}."
    for path, text in live.files.items():
        yield f"\n── {path} ──\n{text.rstrip()}"


def describe_unreviewed(unreviewed: VersionDiff) -> Iterator[RenderableType]:
    """What went live with no independent approval."""
    if not unreviewed.changes:
        yield "The live version is the first, or an independent person approved it."
        return
    yield f"From {short(unreviewed.old)} to the live {short(unreviewed.new)}:"
    yield change_table(unreviewed.changes)
    yield unreviewed.diff or ""


def _facts(change: ListedChange) -> dict[str, str | None]:
    facts: dict[str, str | None] = {
        "Change": f"{change.id}, {change.kind} for {change.agent}: {change.summary}",
        "State": ", ".join([change.state, *change.flags]),
        "Proposed": f"{_time(change.proposed_at)} by {_names(change.authors)}",
        "Ticket": change.ref,
        "Commit": change.commit,
    }
    if change.digest:
        facts["Versions"] = f"{short(change.parent)} → {short(change.digest)}"
    if change.claim:
        facts["Claimed"] = f"{change.claim}, {points(change.claimed_gain)}"
    if measured := change.measured:
        suite = short(measured.suite)
        facts["Measured"] = f"{points(measured.gain)} in {measured.runs} runs on the suite {suite}"
    if change.decision:
        facts["Verdict"] = f"{change.decision}. {change.reason}"
    facts["Approved by"] = _approvers(change)
    if change.released_at:
        facts["In effect"] = f"{_time(change.released_at)}, with {change.released_with}"
    return facts


def _entry_row(entry: ListedEntry) -> tuple[str, ...]:
    erased = EntryBody(reason=f"(erased by entry {entry.erased_by})")
    body = EntryBody.read(entry.body) if entry.body else erased
    people = body.authors or [actor for actor in (body.actor, body.started_by) if actor]
    words = entry.type.split(".")[2:-1]  # between `terret.OWNER` and the version
    what = " ".join(words).replace("_", " ")
    change = body.proposal or body.change or ""
    return str(entry.index), _time(entry.time), what, change, _names(people), _entry_detail(entry, body)


def _entry_detail(entry: ListedEntry, body: EntryBody) -> str:
    details = [text for text in (body.decision, body.summary, body.reason, body.ref) if text]
    if "inspected" in entry.type and body.cases is not None:
        details.insert(0, f"held-out cases read: {body.cases:,}")
    if body.evidence:
        details += describe_versions(body.evidence)
    if not details and body.digest:
        return short(body.digest)
    return " · ".join(details)


def _change_row(change: ListedChange) -> tuple[str, ...]:
    flags = [flag for flag in change.flags if flag != change.state.replace(" ", "_")]
    return (
        change.id,
        change.summary,
        _names(change.authors),
        points(change.claimed_gain),
        points(change.measured.gain if change.measured else None),
        _approvers(change),
        ", ".join([change.state, *flags]),
    )


def _approvers(change: ListedChange) -> str:
    return _names(approval.actor for approval in change.approvals)


def _names(actors: Iterable[Actor]) -> str:
    return ", ".join(actor.name for actor in actors)


def _time(timestamp: str) -> str:
    """A timestamp to the second."""
    return timestamp[:19].replace("T", " ")
