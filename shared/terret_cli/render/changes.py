"""How the command line words a change, its evidence and what approving it would release."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from terret_cli.render.console import points, short, table

Json = dict[str, Any]
SLICES_LISTED = 10
CHANGES_LISTED = 20


def describe(change: Json) -> Iterator[RenderableType]:
    """A change as the gate's API gives it: who made it, its verdict and where it stands."""
    authors = " and ".join(author["name"] for author in change["authors"])
    yield f"{change['id']}, by {authors}: {change['summary']}"
    if change["rebased"]:
        yield (
            "It was made from a version that is no longer best, or was rolled back, "
            f"so only its own edits were applied to {short(change['parent'])}. "
            "`--parent best` has a folder judged as it is."
        )
    yield from describe_cautions(change)
    if change["decision"]:
        yield f"{change['decision'].capitalize()}. {change['reason'] or ''}".strip()
    if change["evidence"]:
        yield from _describe_evidence(change["evidence"])
    yield from describe_totals(change)
    for approval in change["approvals"]:
        yield f"Approved by {approval['actor']['name']}. {approval['reason']}".strip()
    if said := standing(change):
        yield said


def standing(change: Json) -> str | None:
    """Where a change stands, and what to do next. None where its verdict says it all."""
    name = change["id"]
    state = change["state"]
    approve = f"terret approve {name} --expect {change['revision']}"
    said = {
        "waiting": f"It awaits review: `terret review {name}`, then `{approve}` or `decline`.",
        "canary": f"{short(change['digest'])} is in a canary, and goes to everyone if it does no harm.",
        "released": "It is in force." if change["kind"] == "controls" else "It is released.",
        "closed": None,
    }
    return said.get(state, f"It is {state}. {change['ending'] or ''}".strip())


def describe_release(diff: Json) -> Iterator[RenderableType]:
    """What to say above the text of a diff, from the reply of `GET …/diff`, which may be empty."""
    if earlier := diff.get("includes", [])[:-1]:
        yield f"It is built on {', '.join(earlier)}, which this diff from the live version includes."
    if included := diff.get("included"):
        yield table(["Included", "Change", "By", "Claim", "Gain", "Cost"], map(_included_row, included))
    if beyond := diff.get("beyond_surface"):
        yield f"It goes beyond what a program may edit: {beyond}"


def describe_cautions(change: Json) -> Iterator[str]:
    """Earlier declines and rollbacks of what it holds, and authors who had read held-out cases."""
    for caution in change["cautions"]:
        yield f"Take care: {caution['text']}"


def describe_totals(change: Json) -> Iterator[str]:
    """The gain and cost of all that approving a change releases, where that is more than itself."""
    totals = change["release"]
    if not totals or totals["changes"] == 1:
        return
    gain = f"{points(totals['gain'])} points over {_reference(totals['gain_from'])}"
    if totals["confidence"] < 1:
        gain += f" ({points(totals['low'])} to {points(totals['high'])}, "
        gain += f"with at least {totals['confidence']:.1%} confidence)"
    cost = "an unknown change in cost, since a version's runs reported none"
    if totals["added_cost"] is not None:
        cost = f"cost {_percent(totals['added_cost'])} over {_reference(totals['cost_from'])}"
    yield f"With what it is built on, {totals['changes']:,} changes in all: {gain}, and {cost}."
    if totals["confidence"] < 1:
        yield (
            "That adds up their verdicts, and the whole was not run against live. "
            "Each was accepted for its gain, so the sum tends to be too high: go by the interval."
        )


def describe_awaiting(status: Json) -> Iterator[RenderableType]:
    """The changes that await review, each with the gain and cost of all that approving it releases."""
    awaiting = status["awaiting"]
    if not awaiting:
        yield "Nothing awaits review."
        return
    listed = awaiting[-CHANGES_LISTED:]
    title = "Awaiting review"
    if len(listed) < len(awaiting):
        title += f": the last {len(listed)} of {len(awaiting):,}"
    rows = [_awaiting_row(change, status["approvals"]) for change in listed]
    shown = table(["ID", "Change", "By", "Releases", "Gain", "Cost", "Approvals"], rows, title)
    shown.columns[0].no_wrap = True  # an id is copied into the next command
    yield shown
    if any(change["release"] and change["release"]["changes"] > 1 for change in listed):
        yield "Gain and cost are those of all the changes that approving one releases."
    yield from dict.fromkeys(line for change in listed for line in describe_cautions(change))


def describe_versions(evidence: Json) -> Iterator[str]:
    """Each version's own results. A verdict that was recorded without them gives no line."""
    for arm in ("baseline", "candidate"):
        if totals := evidence.get(arm):
            score = "has no score" if totals["score"] is None else f"scores {100 * totals['score']:.1f}"
            yield f"The {arm} {score} in {totals['runs']:,} runs, of which {totals['failed']:,} failed."
    if evidence.get("fixed") is not None:
        yield f"Cases fixed: {evidence['fixed']:,}. Cases broken: {evidence['broken']:,}."
    if uncovered := evidence.get("uncovered"):
        yield f"The budget could not cover these slices: {', '.join(uncovered)}."


def _describe_evidence(evidence: Json) -> Iterator[RenderableType]:
    slices = sorted(
        evidence["slices"].items(), key=lambda item: (item[1]["outcome"] == "open", item[1]["gain"] or 0)
    )
    rows = [_finding_row("all", evidence, "")]
    for name, finding in slices[:SLICES_LISTED]:
        outcome = f"protected, {finding['outcome']}" if finding["margin"] else finding["outcome"]
        rows.append(_finding_row(name, finding, outcome))
    interval = "" if evidence["exact"] else f"{evidence['confidence']:.1%} interval"
    yield table(["Cases", "Gain, in points", interval, "Pairs", ""], rows)
    if len(slices) > SLICES_LISTED:
        yield f"--json has the other {len(slices) - SLICES_LISTED:,} slices."
    yield from describe_versions(evidence)
    spent = f"{evidence['runs']:,} runs for ${evidence['cost_usd']:,.2f}"
    if evidence["pooled"]:
        spent += ", with those of the last time that it was asked"
    yield f"{spent}. It holds for {evidence['holds_for']}."


def _finding_row(name: str, finding: Json, outcome: str) -> tuple[str, ...]:
    interval = ""
    if finding["gain"] is not None and finding["low"] < finding["high"]:
        interval = f"{points(finding['low'])} to {points(finding['high'])}"
    return name, points(finding["gain"]), interval, f"{finding['pairs']:,}", outcome


def _awaiting_row(change: Json, needed: int) -> tuple[str, ...]:
    summary = change["summary"]
    if change["kind"] == "emergency":
        summary = f"Emergency, ungated: {summary}"
        needed = 1
    elif any(caution["kind"] == "repeat" for caution in change["cautions"]):
        needed = max(needed, 1)
    totals = change["release"] or {}
    return (
        change["id"],
        summary,
        _authors(change),
        str(totals.get("changes", "")),
        points(totals.get("gain")),
        _percent(totals.get("added_cost")),
        f"{len(change['approvals'])} of {needed}",
    )


def _included_row(change: Json) -> tuple[str, ...]:
    evidence = change["evidence"] or {}
    gain = points(evidence.get("gain"))
    cost = _percent(evidence.get("added_cost"))
    return change["id"], change["summary"], _authors(change), change["claim"], gain, cost


def _authors(change: Json) -> str:
    return ", ".join(author["name"] for author in change["authors"])


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:+z.1%}"


def _reference(digest: str | None) -> str:
    return f"{short(digest)}, the last version accepted as better" if digest else "live"
