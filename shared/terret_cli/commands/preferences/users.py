"""What an agent has learned about a user, and the miner that learned it."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from terret.errors import Invalid, Refused
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.project.examples import init
from terret_cli.render.console import table
from terret_cli.session import connect

app = typer.Typer()
app.add_typer(
    preferences := typer.Typer(no_args_is_help=True),
    name="preferences",
    help="See, correct, export and erase what is known of a user.",
    rich_help_panel="Agents",
)
User = Annotated[str, typer.Argument(help="The user's id, as the agent gives it.")]
Id = Annotated[str, typer.Argument(metavar="ID")]


@command(preferences, "list")
def list_preferences(
    user: User,
    ended: Annotated[bool, typer.Option("--ended", help="Show past ones too.")] = False,
    agent: AgentOption = None,
) -> Answer:
    """List a user's preferences, each with why it holds."""
    found = _call(agent, "GET", user, "/preferences", params={"ended": ended})
    return Answer(found, [_table(found["preferences"]) if found["preferences"] else "There are none."])


@command(preferences)
def state(
    user: User,
    text: Annotated[str, typer.Argument(help='Such as "keep it short".')],
    task: Annotated[str | None, typer.Option(help="Only in this kind of task.")] = None,
    setting: Annotated[str | None, typer.Option(help="Only in this setting.")] = None,
    corrects: Annotated[str | None, typer.Option(metavar="ID", help="The preference to change.")] = None,
    agent: AgentOption = None,
) -> Answer:
    """State a preference for a user, or correct one."""
    parts = {"text": text, "task": task, "setting": setting}
    body = json.dumps({name: part for name, part in parts.items() if part is not None})
    method, path = ("PATCH", f"/preferences/{_quoted(corrects)}") if corrects else ("POST", "/preferences")
    stated = _call(agent, method, user, path, content=body)
    return Answer(stated, [_table([stated])])


@command(preferences)
def remove(user: User, id: Id, agent: AgentOption = None) -> Answer:
    """Remove one preference. Only new evidence can bring it back."""
    _call(agent, "DELETE", user, f"/preferences/{_quoted(id)}")
    return Answer({"removed": id}, [f"Removed {id}."])


@command(preferences)
def export(user: User, agent: AgentOption = None) -> Answer:
    """Print all that is kept of a user."""
    kept = _call(agent, "GET", user)
    return Answer(kept, [json.dumps(kept, indent=2, ensure_ascii=False)])


@command(preferences)
def erase(user: User, agent: AgentOption = None) -> Answer:
    """Erase a user for good."""
    _call(agent, "DELETE", user)
    return Answer({"erased": True}, ["Nothing of this user is left."])


@command(preferences)
def discard() -> Answer:
    """Give up on all parked feedback."""
    with connect() as session:
        done = session.call("operator", "DELETE", "/preferences/v1/parked/feedback")
    return Answer(done, [f"Discarded {done['discarded']:,} event(s)."])


@command(preferences)
def miner(folder: Annotated[Path, typer.Argument(metavar="DIR")], agent: AgentOption = None) -> Answer:
    """Write a project that improves the miner, with suites from this agent's users."""
    import tomlkit

    with connect(agent) as session:
        found = session.get("operator", "/preferences/v1/agents/{agent}/miner")
    sizes = {side: len(found[side]) for side in ("dev", "heldout")}
    if not all(sizes.values()):
        raise Refused(
            f"Too few inferences have been tried, corrected or removed: {sum(sizes.values())} so far. "
            "`terret init DIR --example miner` has simulated ones."
        )
    init(folder, "miner")
    (folder / "harness/miner.toml").write_text(tomlkit.dumps(found["settings"]))
    for side in sizes:
        (folder / f"{side}.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in found[side]))
    shown = f"Wrote {sizes['dev']:,} dev and {sizes['heldout']:,} held-out cases in {folder}."
    return Answer({"dir": str(folder.absolute()), **sizes}, [shown, "Run `terret improve` there."])


@command(preferences)
def replay() -> Answer:
    """The miner's runner: play the request on standard input to the settings in it."""
    from terret_preferences.miner.runner import run

    try:
        answer = run(json.load(sys.stdin))
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise Invalid(f"This is not a runner's request with a case for the miner: {error!r}") from None
    return Answer(answer, [json.dumps(answer)])


def _call(agent: str | None, method: str, user: str, path: str = "", **options: Any) -> Any:
    address = f"/preferences/v1/agents/{{agent}}/users/{_quoted(user)}{path}"
    with connect(agent) as session:
        return session.call("agent", method, address, **options)


def _quoted(name: str) -> str:
    if not name:
        raise Invalid("An id cannot be empty.")
    return quote(name, safe="", errors="surrogateescape").replace(".", "%2E")


def _table(found: list[dict[str, Any]]) -> Any:
    rows = [
        (
            one["id"],
            one["text"],
            ", ".join(filter(None, one["scope"].values())) or "everywhere",
            f"{one['state']} ({one['confidence']:.0%})",
            one["history"][-1]["reason"],
        )
        for one in found
    ]
    return table(("id", "instruction", "where", "state", "why"), rows)
