"""Where an agent stands, and what its budget can show."""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.console import RenderableType

from terret.errors import Invalid, Refused
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.gate.proposals import GATE, Json, await_decision
from terret_cli.render.changes import describe_awaiting
from terret_cli.render.console import points, short
from terret_cli.session import Session, connect
from terret_cli.staleness import check_code, diagnose_code

app = typer.Typer()


@command(app, panel="Releasing")
def status(agent: AgentOption = None) -> Answer:
    """Show the best and the live version, what awaits review, and whether the project differs from them.

    It exits with 1 where the project's code or controls are not those that the gate judges with.
    """
    with connect(agent) as session:
        folder = _harness_folder(session)
        found = session.get("reviewer", GATE, digest=folder and folder["digest"])
        stale = diagnose_code(session)
    known = found.pop("known")
    found |= {"harness": folder, "drifted": None if folder is None else not known}
    found["stale_code"] = None
    warning: list[RenderableType] = []
    if stale:
        found["stale_code"] = stale._asdict()
        warning = [f"STALE: {stale.problem}", stale.remedy, ""]
    return Answer(found, [*warning, *_status(found)], yes=not stale)


@command(app, panel="Improving")
def plan(
    usd: Annotated[float | None, typer.Option(min=0, help="A total for dev and gate runs together.")] = None,
    runs: Annotated[int | None, typer.Option(min=1, help="The same, in runs.")] = None,
    usd_per_run: Annotated[float | None, typer.Option(min=0, help="By default, as measured.")] = None,
    seconds_per_run: Annotated[float | None, typer.Option(min=0, help="By default, as measured.")] = None,
    pilot: Annotated[
        bool,
        typer.Option(
            "--pilot", help="First measure noise and prices with up to 200 runs of the best version."
        ),
    ] = False,
    agent: AgentOption = None,
) -> Answer:
    """Show what the held-out suite and the budget can detect, and what it will cost."""
    with connect(agent) as session:
        if pilot:
            check_code(session)
            ran = await_decision(session, session.post("reviewer", f"{GATE}/pilots")["id"])
            if ran["decision"] == "dropped":
                raise Refused(ran["reason"])
        prices = {"usd_per_run": usd_per_run, "seconds_per_run": seconds_per_run}
        found = session.get("reviewer", f"{GATE}/plan", usd=usd, runs=runs, **prices)
    return Answer(found, [*_noise(found), "", *_reach(found)])


def _harness_folder(session: Session) -> Json | None:
    from terret import harness

    if not (project := session.project) or project.agent != session.agent:
        return None
    try:
        return {
            "folder": project.harness,
            "digest": harness.digest(harness.read(project.folder / project.harness)),
        }
    except (Invalid, OSError) as error:  # a broken folder must not hide what is live
        return {"folder": project.harness, "digest": None, "error": str(error)}


def _status(status: Json) -> Iterator[RenderableType]:
    yield f"{status['agent']}: {short(status['live'])} is live, and {short(status['best'])} is best."
    if status["frozen"]:
        yield "Releases are frozen."
    if canary := status["canary"]:
        yield f"{canary['share']:.0%} of users try {short(canary['digest'])} ({canary['change']})."
        if canary["evidence"]:
            yield canary["evidence"]["why"]
    if used := status["allowance"]:
        yield (
            f"The gate has used {used['attempts_used']} of {used['attempts']} attempts, "
            f"and ${used['spent_usd']:,.2f} of ${used['budget_usd']:,.2f}."
        )
    if not status["open"]:
        yield "It is closed until a reviewer runs `terret renew`, or the held-out suite is replaced."
    if queued := status["queued"]:
        yield f"It is judging {queued[0]}" + (f", and {len(queued) - 1:,} more wait." if queued[1:] else ".")
    yield from describe_awaiting(status)
    if status["drifted"]:
        name = status["harness"]["folder"]
        yield status["harness"].get("error") or (
            f"{name} has drifted from every known version. "
            "Submit it with `terret propose`, or discard your edits with `terret pull --force`."
        )


def _noise(plan: Json) -> Iterator[str]:
    noise = plan["noise"]
    yield f"The held-out suite has {plan['cases']:,} cases. A verdict will hold for {plan['holds_for']}."
    if noise["runs"]:
        yield f"In {noise['runs']:,} stored runs the best version scores {100 * noise['score']:.1f} points."
    if noise["repeated"]:
        yield (
            f"Of {noise['repeated']:,} cases that were run again, {noise['flaky']:,} are flaky. "
            f"With no change, two passes over the suite can differ by {100 * noise['band']:.1f} points."
        )
    elif noise["band"] is None:
        yield "A usual amount of noise is assumed. `terret plan --pilot` measures it."


def _reach(plan: Json) -> Iterator[str]:
    cost = f", ${plan['total_usd']:,.2f}" if plan["total_usd"] is not None else ""
    hours = f", {plan['hours']:,.1f} hours" if plan["hours"] is not None else ""
    yield f"The budget: {plan['total_runs']:,} runs{cost}{hours}."
    if plan["shortfall"]:
        yield plan["shortfall"]
    elif plan["smallest_gain"] is not None:
        yield f"The smallest gain that passes four times in five: {points(plan['smallest_gain'])} points."
    yield (
        f"A gain of min_gain is accepted {plan['chance']:.0%} of the time, "
        f"in about {plan['runs_to_accept']:,} runs. An edit that does nothing takes "
        f"about {plan['runs_to_reject']:,}."
    )
    advice = plan["advice"]
    split = f"{advice['dev_runs']:,} runs on dev and " if advice["dev_runs"] else ""
    yield (
        f"Advice: spend {split}{advice['gate_runs']:,} runs at the gate, "
        f"with attempts = {advice['attempts']} and min_gain = {advice['min_gain']:g}."
    )
