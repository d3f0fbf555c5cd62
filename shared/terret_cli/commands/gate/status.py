"""Where an agent stands, and what its budget can show."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from terret.errors import Invalid, Refused
from terret_cli.commands.base import AgentOption, Answer, command, fields
from terret_cli.commands.gate.proposals import wait_for_verdict
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret_cli.api import Api
    from terret_cli.project.config import Project

app = typer.Typer()


class LocalHarness(NamedTuple):
    """The project's harness on disk: its digest, or else why it cannot be read."""

    folder: str
    digest: str | None = None
    error: str | None = None
    is_known: bool = False

    def as_json(self) -> dict[str, str | None]:
        """Its fields, with `error` only where there is one."""
        return {"folder": self.folder, "digest": self.digest} | ({"error": self.error} if self.error else {})

    def describe_drift(self) -> str:
        """What to say where the gate knows no such version."""
        name = "The harness" if self.folder == "." else self.folder
        return self.error or (
            f"{name} has drifted from every known version. "
            "Submit it with `terret propose`, or discard your edits with `terret pull --force`."
        )


@command(app, panel="Releasing")
def status(agent: AgentOption = None) -> Answer:
    """Show the best and the live version, what awaits review, and whether the project differs from them.

    It exits with 1 where the project's code or controls are not those that the gate judges with.
    """
    from terret_cli.render.status import describe_status
    from terret_cli.versions import compare_git_with_live

    with connect(agent) as session:
        project = session.own_project
        status = session.api.gate.status()
        local = _local_harness(session.api, project) if project else None
        in_git = compare_git_with_live(session.api, project.harness_source, status) if project else None
        stale = session.diagnose_stale_code()
    data = fields(status) | {
        "harness": local.as_json() if local else None,
        "drifted": not local.is_known if local else None,
        "git": in_git._asdict() if in_git else None,
        "stale_code": stale._asdict() if stale else None,
    }
    del data["known"]  # `drifted` stands for it
    warning = [f"STALE: {stale.problem}", stale.remedy, ""] if stale else []
    drift = [local.describe_drift()] if local and not local.is_known else []
    standing = [in_git.describe()] if in_git else []
    return Answer(data, [*warning, *describe_status(status), *standing, *drift], yes=not stale)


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
    from terret_cli.render.status import describe_plan

    with connect(agent) as session:
        if pilot:
            session.refuse_stale_code()
            started = session.api.gate.start_pilot()
            ended = wait_for_verdict(session, started.id)
            if ended.decision == "dropped":
                raise Refused(ended.reason)
        plan = session.api.gate.plan(usd, runs, usd_per_run, seconds_per_run)
    return Answer(plan, [*describe_plan(plan)])


def _local_harness(api: "Api", project: "Project") -> LocalHarness:
    from terret import harness
    from terret_cli.versions import recorded_digest

    folder = project.harness if isinstance(project.harness, str) else "."
    try:
        files = project.harness_source.read()
    except (Invalid, OSError) as error:  # a broken folder must not hide what is live
        return LocalHarness(folder, error=str(error))
    recorded = recorded_digest(api, files)
    return LocalHarness(folder, recorded or harness.digest(files), is_known=recorded is not None)
