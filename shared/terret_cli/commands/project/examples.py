"""Projects that run as written."""

import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from terret.errors import Invalid
from terret_cli.commands.base import Answer, command
from terret_cli.render.console import err, short, show
from terret_cli.session import connect

app = typer.Typer()
PANEL = "Projects"
EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(file.parent.name for file in EXAMPLES.glob("*/terret.toml"))


@command(app, panel=PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    example: Annotated[str, typer.Option(help=f"One of {', '.join(NAMES)}.")] = "support",
) -> Answer:
    """Write a project to start from."""
    written = _write(example, folder)
    return Answer(
        {"dir": str(folder.absolute()), "example": example, "files": written},
        [f"Wrote {', '.join(written)} in {folder}.", "Run `terret improve` there."],
    )


@command(app, panel=PANEL)
def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Keep the project here.")] = None,
) -> Answer:
    """Improve an example agent, approve the change and verify the ledger."""
    from terret_cli.commands.ledger.verification import verify_running
    from terret_cli.commands.proposer.campaigns import improve_agent

    with nullcontext(folder) if folder else tempfile.TemporaryDirectory(prefix="terret-demo-") as place:
        _write("support", Path(place))
        show(err, "A support agent looks up orders with a tool that often fails. Its cache is off.")
        with connect(folder=Path(place), embedded=True) as session:
            improved = improve_agent(session)
            shown = list(improved.shown)
            if accepted := [one for one in improved.data["proposals"] if one["decision"] == "accepted"]:
                path = f"/gate/v1/agents/{{agent}}/changes/{accepted[-1]['id']}/approve"
                session.post("reviewer", path, {"reason": "The gain holds on the held-out suite."})
                session.settle("reviewer", "gate", "ledger")
                shown.append(f"The reviewer, who wrote none of it, approved {accepted[-1]['id']}.")
            live = session.get("agent", "/ledger/v1/agents/{agent}/live")["digest"]
            verified = verify_running(session)
    shown += [f"The ledger serves {short(live)}.", *verified.shown]
    return Answer(improved.data | {"live": live, "ledger": verified.data}, shown, verified.yes)


def _write(example: str, folder: Path) -> list[str]:
    if example not in NAMES:
        raise Invalid(f"There is no example {example!r}. Choose one of {', '.join(NAMES)}.")
    source = EXAMPLES / example
    names = sorted(path.name for path in source.iterdir() if path.name != "__pycache__")
    if taken := [name for name in names if (folder / name).exists()]:
        raise Invalid(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    shutil.copytree(
        source,
        folder,
        ignore=shutil.ignore_patterns("__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    with (folder / ".gitignore").open("a") as ignored:
        heldout = next(name for name in names if name.startswith("heldout."))
        ignored.write(f"\n# Secrets, and the cases that no author may see.\n.terret/\n{heldout}\n")
    return names
