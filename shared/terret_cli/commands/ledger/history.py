"""An audit's questions: `terret ledger log` and the commands that answer from it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.ledger.verification import download, forget_earlier, ledger
from terret_cli.render.changes import describe_versions
from terret_cli.render.console import points, short, table
from terret_cli.session import connect

app = typer.Typer()

Since = Annotated[
    str | None, typer.Option(help="From this date or time on: 2027-01-31, 2027-01-31T09:00+01:00.")
]
Until = Annotated[str | None, typer.Option(help="Up to, but without, this date or time. UTC unless it says.")]
After = Annotated[int | None, typer.Option(help="Go on from the `next` of an earlier answer.")]
Limit = Annotated[int | None, typer.Option(min=1, help="At most this many.")]


@command(ledger)
def log(
    agent: AgentOption = None,
    type: Annotated[str | None, typer.Option(help="A type or part of one, such as `released`.")] = None,
    actor: Annotated[str | None, typer.Option(help="A person or program.")] = None,
    proposal: Annotated[str | None, typer.Option(help="The id of a change.")] = None,
    since: Since = None,
    until: Until = None,
    preferences: Annotated[bool, typer.Option("--preferences", help="List preference entries too.")] = False,
    after: After = None,
    limit: Limit = None,
) -> Answer:
    """List the entries, oldest first."""
    filters = {"type": type, "actor": actor, "proposal": proposal, "preferences": preferences}
    found = _list("entries", after, limit, agent=agent, since=since, until=until, **filters)
    return _listing(found, _entries(found["entries"]))


@command(ledger)
def changes(
    agent: AgentOption = None,
    since: Since = None,
    until: Until = None,
    state: Annotated[str | None, typer.Option(help="Such as `released`, `rejected` or `dropped`.")] = None,
    flag: Annotated[
        str | None,
        typer.Option(
            help="`rolled_back`, `emergency`, `unreviewed`, `single_operator`, `breach` or `erased`."
        ),
    ] = None,
    after: After = None,
    limit: Limit = None,
) -> Answer:
    """List the changes of a period, from proposal to release."""
    state, flag = state and state.replace("_", " "), flag and flag.replace(" ", "_")
    found = _list("changes", after, limit, agent=agent, since=since, until=until, state=state, flag=flag)
    return _listing(found, _changes(found["changes"]))


@command(ledger)
def exceptions(agent: AgentOption = None, since: Since = None, until: Until = None) -> Answer:
    """List the breaches of the controls. Exit status 1 if there are any."""
    found = _list("exceptions", None, None, agent=agent, since=since, until=until)
    rows = [
        (str(one["entry"]), _time(one["time"]), one["agent"] or "", one["change"] or "", one["what"])
        for one in found["exceptions"]
    ]
    shown = table(("entry", "time (UTC)", "agent", "change", "what"), rows) if rows else "No exceptions."
    return _listing(found, shown, yes=not rows)


@command(ledger)
def show(id: str, agent: AgentOption = None) -> Answer:
    """Trace one change: who proposed it, what was claimed and measured, who approved it, and its diff."""
    from urllib.parse import quote

    with connect(audit=True) as session:
        change = session.get("auditor", f"/ledger/v1/changes/{quote(id, safe='')}", agent=agent)
    measured = change["measured"]
    facts = {
        "Change": f"{change['id']}, {change['kind']} for {change['agent']}: {change['summary']}",
        "State": ", ".join([change["state"], *change["flags"]]),
        "Proposed": f"{_time(change['proposed_at'])} by {_names(change['authors'])}",
        "Ticket": change["ref"],
        "Commit": change["commit"],
        "Versions": change["digest"] and f"{short(change['parent'])} → {short(change['digest'])}",
        "Claimed": change["claim"] and f"{change['claim']}, {points(change['claimed_gain'])}",
        "Measured": measured
        and f"{points(measured['gain'])} in {measured['runs']} runs on the suite {short(measured['suite'])}",
        "Verdict": change["decision"] and f"{change['decision']}. {change['reason']}",
        "Approved by": _names([approval["actor"] for approval in change["approvals"]]),
        "In effect": change["released_at"]
        and f"{_time(change['released_at'])}, with {change['released_with']}",
    }
    lines = [f"{name:<12}{fact}" for name, fact in facts.items() if fact]
    lines += describe_versions(measured or {})
    return Answer(change, [*lines, _entries(change["history"]), change["diff"] or ""])


@command(ledger)
def live(
    agent: AgentOption = None,
    at: Annotated[str | None, typer.Option(help="A date or time in the past. UTC unless it says.")] = None,
) -> Answer:
    """Print the harness that is live, or that was at some time."""
    with connect(agent, audit=True) as session:
        found = session.get("auditor", "/ledger/v1/agents/{agent}/live", at=at)
    shown = [f"Version {found['digest']}, served from {_time(found['since'])} UTC (entry {found['entry']})."]
    if canary := found.get("canary"):
        shown.append(f"{canary['share']:.0%} of users had the canary {canary['digest']}.")
    return Answer(
        found, shown + [f"\n── {path} ──\n{text.rstrip()}" for path, text in found["files"].items()]
    )


@command(ledger)
def unreviewed(agent: AgentOption = None) -> Answer:
    """Show all that has gone live since an independent person last approved a release."""
    with connect(agent, audit=True) as session:
        found = session.get("auditor", "/ledger/v1/agents/{agent}/unreviewed")
    if not found["changes"]:
        return Answer(found, ["The live version is the first, or an independent person approved it."])
    title = f"From {short(found['old'])} to the live {short(found['new'])}:"
    return Answer(found, [title, _changes(found["changes"]), found["diff"] or ""])


@command(ledger)
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    agent: AgentOption = None,
    since: Since = None,
    until: Until = None,
) -> Answer:
    """Write a period's evidence pack: a page to print, CSV, and the entries and proofs that verify them."""
    from tempfile import TemporaryDirectory
    from zipfile import ZipFile

    scope = {name: value for name, value in {"agent": agent, "since": since, "until": until}.items() if value}
    with connect(audit=True) as session, TemporaryDirectory() as scratch:
        download(session, "/ledger/v1/report", packed := Path(scratch, "pack.zip"), format="zip", **scope)
        forget_earlier(folder)
        with ZipFile(packed) as archive:
            archive.extractall(folder)
            names = archive.namelist()
    shown = [
        f"Wrote the evidence pack. Open {folder / 'report.html'}, or run `terret ledger verify {folder}`."
    ]
    return Answer({"folder": folder, "files": names}, shown)


def _list(kind: str, after: int | None, limit: int | None, **filters: Any) -> dict[str, Any]:
    found: dict[str, Any] = {kind: [], "next": after}
    with connect(audit=True) as session:
        while (left := (limit or 2**62) - len(found[kind])) > 0:
            page = session.get(
                "auditor", f"/ledger/v1/{kind}", after=found["next"], limit=min(left, 1_000), **filters
            )
            found[kind] += page.pop(kind)
            found |= page
            if found["next"] is None:
                break
    return found


def _listing(found: dict[str, Any], shown: RenderableType, yes: bool = True) -> Answer:
    notes = [f"There is more: add --after {found['next']}."] if found["next"] is not None else []
    notes += [f"The chain is broken, so this may end early. {found['alarm']}"] if found["alarm"] else []
    return Answer(found, [shown, *notes], yes and not found["alarm"])


def _entries(entries: list[dict[str, Any]]) -> RenderableType:
    def row(entry: dict[str, Any]) -> tuple[str, ...]:
        body = entry["body"] or {"reason": f"(erased by entry {entry['erased_by']})"}
        people = body.get("authors") or [body[key] for key in ("actor", "started_by") if body.get(key)]
        said = [body[key] for key in ("decision", "summary", "reason", "ref") if body.get(key)]
        if "inspected" in entry["type"] and entry["body"]:
            said.insert(0, f"held-out cases read: {body['cases']:,}")
        said += describe_versions(body.get("evidence") or {})
        what = " ".join(entry["type"].split(".")[2:-1]).replace("_", " ")
        change = body.get("proposal") or body.get("change") or ""
        detail = " · ".join(said) or (short(body["digest"]) if "digest" in body else "")
        return str(entry["index"]), _time(entry["time"]), what, change, _names(people), detail

    shown = table(("#", "time (UTC)", "what", "change", "who", "detail"), map(row, entries))
    shown.columns[3].no_wrap = True
    return shown


def _changes(changes: list[dict[str, Any]]) -> RenderableType:
    rows = (
        (
            one["id"],
            one["summary"],
            _names(one["authors"]),
            points(one["claimed_gain"]),
            points((one["measured"] or {}).get("gain")),
            _names([approval["actor"] for approval in one["approvals"]]),
            ", ".join(
                [one["state"], *(flag for flag in one["flags"] if flag != one["state"].replace(" ", "_"))]
            ),
        )
        for one in changes
    )
    shown = table(("change", "summary", "by", "claimed", "measured", "approved by", "state"), rows)
    shown.columns[0].no_wrap = True  # an id is copied into the next command
    return shown


def _names(actors: list[dict[str, Any]]) -> str:
    return ", ".join(actor["name"] for actor in actors)


def _time(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")
