"""Campaigns: the main job, and its report."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from terret.errors import Invalid, NotFound, Refused, Unavailable
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.render import campaigns as words
from terret_cli.render.campaigns import Json, spend
from terret_cli.render.console import err, show, table
from terret_cli.session import Session, connect
from terret_cli.staleness import check_code

app = typer.Typer()
PANEL = "Improving"
GATE, PROPOSER = "/gate/v1/agents/{agent}", "/proposer/v1/agents/{agent}"
CAMPAIGNS = f"{PROPOSER}/campaigns"
RAN_TO_ITS_END = ("rounds", "exhausted", "stalled", "budget", "closed")

CampaignArgument = Annotated[str, typer.Argument(metavar="[CAMPAIGN]", help="By default, the newest.")]


@command(app, panel=PANEL)
def improve(
    rounds: Annotated[int | None, typer.Option(min=1, help="Fewer than terret.toml allows.")] = None,
    budget_usd: Annotated[float | None, typer.Option(help="Less than terret.toml allows.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes the proposer's choices.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check that it could start.")] = False,
    agent: AgentOption = None,
) -> Answer:
    """Look for edits that help, and have the gate judge them. Takes up a campaign that was interrupted."""
    order = {"rounds": rounds, "budget_usd": budget_usd, "seed": seed}
    with connect(agent) as session:
        check_code(session)
        if dry_run:
            checked = _preflight(session, order)
            budget = f"${checked['budget_usd']:,.2f} and {checked['rounds']} rounds"
            strategies = ", ".join(checked["strategies"])
            return Answer(
                checked, [f"Ready: {checked['cases']:,} dev cases, at most {budget}; {strategies}."]
            )
        answer = improve_agent(session, order)
    return replace(answer, shown=[*answer.shown, *words.next_step(answer.data)])


@command(app, panel=PANEL)
def report(campaign: CampaignArgument = "latest", agent: AgentOption = None) -> Answer:
    """Show a campaign: each round's edits, claim, verdict and cost."""
    with connect(agent) as session:
        data = _with_verdicts(session, session.get("author", _path(campaign)))
    return Answer(data, [*words.in_full(data), *words.next_step(data)])


@command(app, panel=PANEL)
def campaigns(agent: AgentOption = None) -> Answer:
    """List the latest campaigns."""
    with connect(agent) as session:
        listed = session.get("author", CAMPAIGNS)
    rows = (
        (c["id"], c["started_at"][:16], c["started_by"]["name"], c["stopped"] or "running", spend(c))
        for c in listed
    )
    return Answer(
        {"campaigns": listed}, [table(["Campaign", "Started (UTC)", "By", "Stopped", "Spent"], rows)]
    )


@command(app, panel=PANEL)
def cancel(campaign: CampaignArgument = "latest", agent: AgentOption = None) -> Answer:
    """Stop a campaign. A proposal that is with the gate is still judged."""
    with connect(agent) as session:
        data = session.post("author", f"{_path(campaign)}/cancel")
    return Answer(data, [f"The campaign {data['id']} spent {spend(data)}. {data['reason']}"])


@command(app, panel=PANEL)
def patch(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    campaign: Annotated[str, typer.Option(help="By default, the newest.")] = "latest",
    proposal: Annotated[str | None, typer.Option(help="This one alone, accepted or not.")] = None,
    agent: AgentOption = None,
) -> Answer:
    """Write what the gate accepted in a campaign as a patch."""
    with connect(agent) as session:
        folder = PurePosixPath(session.project.harness if session.project else ".")
        params = {"prefix": "".join(f"{part}/" for part in folder.parts)} | (
            {"proposal": proposal} if proposal else {}
        )
        with session.stream("author", "GET", f"{_path(campaign)}/patch", params=params) as response:
            text = response.read().decode()
    file.write_bytes(text.encode())
    return Answer(
        {"file": str(file), "patch": text}, [f"Wrote {file}. `git apply` takes it in the project's folder."]
    )


def improve_agent(session: Session, order: Json | None = None) -> Answer:
    data = _with_verdicts(session, follow(session, _begin(session, order or {})))
    shown = list(words.in_brief(data))
    if data["stopped"] in ("broken", "unavailable", "gate"):
        if data["proposals"]:
            show(err, *shown)
        raise _failure(data)
    return Answer(data, shown, data["stopped"] in RAN_TO_ITS_END)


def follow(session: Session, campaign: Json) -> Json:
    """Show its progress until it ends. Ctrl-C cancels it."""
    path, said = f"{CAMPAIGNS}/{campaign['id']}", set[str]()
    try:
        with err.status("") as status:
            while not campaign["stopped"]:
                campaign = session.get("author", path, wait=0.5)
                now = campaign["progress"]
                status.update(doing := f"Round {now['round']}: {now['doing']}; {spend(now)} so far")
                lines = list(words.news(campaign))
                if not err.is_terminal and now["round"]:
                    lines.append((f"{now['round']} {now['doing'].split()[0]}", doing))
                show(err, *(line for key, line in lines if key not in said))
                said.update(key for key, _ in lines)
    except KeyboardInterrupt:
        with suppress(Unavailable):
            session.post("author", f"{path}/cancel")
        raise
    session.settle("author", "proposer", "ledger")
    return campaign


def _begin(session: Session, order: Json) -> Json:
    with suppress(NotFound):
        if not (latest := dict(session.get("author", f"{CAMPAIGNS}/latest")))["stopped"]:
            if (order.get("budget_usd") or latest["budget_usd"]) < latest["budget_usd"]:
                raise Refused(
                    f"The campaign {latest['id']} is not over, and may spend ${latest['budget_usd']:,.2f}. "
                    "Run `terret cancel` first, or take it up without --budget-usd."
                )
            show(err, f"Taking up the campaign {latest['id']}.")
            return latest
    _preflight(session, order)
    return dict(session.post("author", CAMPAIGNS, order))


def _preflight(session: Session, order: Json) -> Json:
    _check_drift(session)
    session.settle("author", "gate", "proposer")
    checked: Json = session.post("author", f"{PROPOSER}/preflight", order)
    if cause := session.get("author", f"{GATE}/shortfall", usd_per_run=checked["usd_per_run"])["shortfall"]:
        raise Invalid(cause)
    show(err, *checked["warnings"])
    return checked


def _check_drift(session: Session) -> None:
    """A campaign starts from best. Edits in the folder that the gate has never seen would be ignored."""
    from terret import harness

    if (project := session.project) and project.agent == session.agent:
        digest = harness.digest(harness.read(project.folder / project.harness))
        if not session.get("author", GATE, digest=digest)["known"]:
            raise Refused(
                f"{project.harness} has drifted from every known version. Submit it with "
                f"`terret propose {project.harness}`, or restore it with `terret pull {project.harness}`."
            )


def _path(campaign: str) -> str:
    if not campaign.isalnum():
        raise Invalid(f"{campaign!r} is not a campaign's id. `terret campaigns` lists them.")
    return f"{CAMPAIGNS}/{campaign}"


def _with_verdicts(session: Session, campaign: Json) -> Json:
    """Evidence comes straight from the gate, which gives it only for a reviewer's token."""
    for proposal in campaign["proposals"]:
        proposal |= {"measured_gain": None, "evidence": None}
        if proposal["decision"] != "dropped":
            with suppress(NotFound):
                change = session.get("reviewer", f"{GATE}/changes/{proposal['id']}")
                proposal |= {key: change[key] for key in ("decision", "reason", "evidence", "fault")}
                proposal["measured_gain"] = (change["evidence"] or {}).get("gain")
    session.settle("author", "gate", "ledger")
    state = session.get("author", GATE)
    return campaign | {"best": state["best"], "live": state["live"]}


def _failure(data: Json) -> Exception:
    faulty = next((one for one in data["proposals"] if one.get("fault")), None)
    invalid = faulty["fault"] == "invalid" if faulty else data["stopped"] == "broken"
    return (Invalid if invalid else Unavailable)((faulty or data)["reason"])
