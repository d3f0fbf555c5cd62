"""How the command line words a change, its evidence and what approving it would release."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from terret_cli.output import points, short, table

Json = dict[str, Any]
SLICES_LISTED = 10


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
    if change["decision"]:
        yield f"{change['decision'].capitalize()}. {change['reason'] or ''}".strip()
    if change["evidence"]:
        yield from _describe_evidence(change["evidence"])
    for approval in change["approvals"]:
        yield f"Approved by {approval['actor']['name']}. {approval['reason']}".strip()
    if said := standing(change):
        yield said


def standing(change: Json) -> str | None:
    """Where a change stands, and what to do next. None where its verdict says it all."""
    name = change["id"]
    state = change["state"]
    said = {
        "waiting": f"It awaits review: `terret review {name}`, then `terret approve {name}` or `decline`.",
        "canary": f"{short(change['digest'])} is in a canary, and goes to everyone if it does no harm.",
        "released": "It is in force." if change["kind"] == "controls" else "It is released.",
        "closed": None,
    }
    return said.get(state, f"It is {state}. {change['ending'] or ''}".strip())


def describe_release(diff: Json) -> Iterator[RenderableType]:
    """What to say above the text of a diff, from the reply of `GET …/diff`, which may be empty."""
    if earlier := diff.get("includes", [])[:-1]:
        yield f"It is built on {', '.join(earlier)}, which this diff from the live version includes."
    if beyond := diff.get("beyond_surface"):
        yield f"It goes beyond what a program may edit: {beyond}"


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
