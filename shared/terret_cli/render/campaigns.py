"""A campaign, in words and tables for a person."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from terret_cli.render.console import out, points, short, table

Json = dict[str, Any]


def news(campaign: Json) -> Iterator[tuple[str, str]]:
    """What has happened so far, each line with a key by which it is told once."""
    for one in _judged(campaign):
        yield one["id"], f"Proposed {one['id']}: {one['summary']} (claims {points(one['claimed_gain'])})"
        if one["decision"]:
            yield f"{one['id']} answered", f"The gate's answer to {one['id']}: {one['decision']}."
    for one in campaign["rounds"]:
        yield from ((note, note) for note in one["notes"])


def in_brief(campaign: Json) -> Iterator[RenderableType]:
    """The verdicts. What never reached the gate is only counted."""
    judged = _judged(campaign)
    yield from _verdicts(judged, in_full=False)
    if dropped := len(campaign["proposals"]) - len(judged):
        yield f"Dropped before the gate: {dropped:,}. `terret report` says why."
    yield from _ending(campaign)


def in_full(campaign: Json) -> Iterator[RenderableType]:
    rows = (
        (
            str(one["number"]),
            short(one["parent"]),
            f"{one['score']:.1%}",
            "\n".join([*(weakness["title"] for weakness in one["weaknesses"][:1]), *one["notes"]]),
            spend(one),
        )
        for one in campaign["rounds"]
    )
    yield table(["Round", "From", "Dev score", "Main weakness", "Spent"], rows)
    yield from _dropped(campaign)
    yield from _verdicts(_judged(campaign), in_full=True)
    yield from _ending(campaign)


def next_step(campaign: Json) -> Iterator[str]:
    accepted = [one for one in campaign["proposals"] if one["decision"] == "accepted"]
    if accepted and campaign["best"] != campaign["live"]:
        yield f"Someone other than its author can release best: `terret approve {accepted[-1]['id']}`."


def spend(*spent: Json) -> str:
    runs, cost_usd = (sum(one[key] for one in spent) for key in ("runs", "cost_usd"))
    price = f"${cost_usd:,.2f}" if cost_usd >= 0.01 else "under $0.01"
    return f"{runs:,} runs ({price})" if cost_usd else f"{runs:,} runs"


def _judged(campaign: Json) -> list[Json]:
    return [one for one in campaign["proposals"] if one["decision"] != "dropped"]


def _dropped(campaign: Json) -> Iterator[str]:
    by_reason = defaultdict(list)
    for one in campaign["proposals"]:
        if one["decision"] == "dropped":
            by_reason[one["reason"]].append(one)
    for reason, dropped in by_reason.items():
        yield _folded(f"Dropped. {reason}")
        for one in dropped:
            lead = f"  {one['id']}  round {one['round']}  {points(one['claimed_gain']):>6}  "
            yield _folded(lead + one["summary"], indent=len(lead))
        yield ""


def _verdicts(judged: list[Json], in_full: bool) -> Iterator[RenderableType]:
    if not judged:
        yield "Nothing was sent to the gate."
        return
    rows = [
        (
            str(one["round"]),
            one["id"],
            one["summary"],
            points(one["claimed_gain"]),
            _measured(one),
            one["decision"] or "with the gate",
        )
        for one in judged
    ]
    shown = slice(0 if in_full else 1, None)
    grid = table(
        ["Round", "Proposal", "Edit", "Claimed", "Measured", "Decision"][shown],
        (row[shown] for row in rows),
    )
    grid.columns[-5].no_wrap = True
    grid.columns[-3].justify = grid.columns[-2].justify = "right"
    yield "Gains in points out of 100: claimed on dev, measured on held-out cases."
    yield grid
    for one in judged:
        if one["reason"] and (in_full or one["decision"] != "accepted"):
            cost = f" The gate spent {spend(one['evidence'])}." if in_full and one["evidence"] else ""
            yield _folded(f"{one['id']}: {one['reason']}{cost}")


def _measured(proposal: Json) -> str:
    """The gain on the suite or, where harm to a slice ended the verdict, on that slice."""
    slices = (proposal["evidence"] or {}).get("slices", {})
    harmed = [f"{name} {points(one['gain'])}" for name, one in slices.items() if one["outcome"] == "harmed"]
    return harmed[0] if harmed else points(proposal["measured_gain"])


def _ending(campaign: Json) -> Iterator[str]:
    yield _folded(campaign["reason"] or "The campaign is still running.")
    yield from map(_folded, _beside(campaign["rounds"]))
    evidence = [one["evidence"] for one in campaign["proposals"] if one["evidence"]]
    at_the_gate = f", and {spend(*evidence)} at the gate" if evidence else ""
    yield f"Spent {spend(campaign)} on dev{at_the_gate}."
    yield f"Best is {short(campaign['best'])}, and live is {short(campaign['live'])}."


def _beside(rounds: list[Json]) -> Iterator[str]:
    """What people should weigh against the result."""
    if not rounds:
        return
    if gain := rounds[0]["retry"]["gain"]:
        added_usd = rounds[0]["retry"]["added_usd_per_case"]
        price = f"${added_usd:.3g} more a case" if added_usd else "twice the cost"
        yield f"Simply running the agent twice would gain at best {points(gain)}, for {price}."
    else:
        yield "Simply running the agent twice would gain nothing."
    for weakness in [one for one in rounds[-1]["weaknesses"] if one["outside"]][:3]:
        yield f"For a person to mend: {weakness['title']} ({weakness['runs']:,} runs)."


def _folded(text: str, indent: int = 2) -> str:
    """Between words only, so that an id or a path stays whole."""
    return textwrap.fill(
        text, out.width, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
