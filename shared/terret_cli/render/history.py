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
from terret_cli.console import points, short, table

LABEL_WIDTH = 17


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
    said = change.description
    yield said.title
    yield said.outcome
    for fact in said.facts:
        text = fact.text.replace("\n", "\n" + " " * LABEL_WIDTH)
        yield f"{fact.label:<{LABEL_WIDTH}}{text}"
    yield entry_table(change.history)
    yield change.diff or ""


def describe_live(live: LiveVersion) -> Iterator[str]:
    """A live version, with the text of its files."""
    yield f"Version {live.digest}, served from {live.since} (entry {live.entry})."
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


def _entry_row(entry: ListedEntry) -> tuple[str, ...]:
    said = entry.description
    people = ", ".join(said.people)
    return str(entry.index), _time(entry.time), said.title, said.change or "", people, "\n".join(said.details)


def _change_row(change: ListedChange) -> tuple[str, ...]:
    flags = [flag for flag in change.flags if flag != change.state.replace(" ", "_")]
    return (
        change.id,
        f"{change.description.title}\n{change.description.outcome}",
        _names(change.authors),
        change.claim if change.claim and change.claimed_gain is None else points(change.claimed_gain),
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
