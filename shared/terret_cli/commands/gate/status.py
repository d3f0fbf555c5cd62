"""Where an agent stands, and what its budget can show."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from terret.errors import Invalid, Refused
from terret_cli.commands.base import AgentOption, Answer, command, fields
from terret_cli.commands.gate.proposals import wait_for_verdict
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret_cli.project.config import Project

app = typer.Typer()


class LocalHarness(NamedTuple):
    """The project's harness folder: its digest, or else why it cannot be read."""

    folder: str
    digest: str | None = None
    error: str | None = None

    def as_json(self) -> dict[str, str | None]:
        """Its fields, with `error` only where there is one."""
        return self._asdict() if self.error else {"folder": self.folder, "digest": self.digest}

    def describe_drift(self) -> str:
        """What to say where the gate knows no such version."""
        return self.error or (
            f"{self.folder} has drifted from every known version. "
            "Submit it with `terret propose`, or discard your edits with `terret pull --force`."
        )


@command(app, panel="Releasing")
def status(agent: AgentOption = None) -> Answer:
    """Show the best and the live version, what awaits review, and whether the project differs from them.

    It exits with 1 where the project's code or controls are not those that the gate judges with.
    """
    from terret_cli.render.status import describe_status

    with connect(agent) as session:
        local = _local_harness(session.own_project) if session.own_project else None
        status = session.api.gate.status(digest=local.digest if local else None)
        stale = session.diagnose_stale_code()
    data = fields(status) | {
        "harness": local.as_json() if local else None,
        "drifted": not status.known if local else None,
        "stale_code": stale._asdict() if stale else None,
    }
    del data["known"]  # `drifted` stands for it
    warning = [f"STALE: {stale.problem}", stale.remedy, ""] if stale else []
    drift = [local.describe_drift()] if local and not status.known else []
    return Answer(data, [*warning, *describe_status(status), *drift], yes=not stale)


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


def _local_harness(project: "Project") -> LocalHarness:
    from terret import harness

    try:
        files = harness.read(project.harness_folder)
    except (Invalid, OSError) as error:  # a broken folder must not hide what is live
        return LocalHarness(project.harness, error=str(error))
    return LocalHarness(project.harness, harness.digest(files))
