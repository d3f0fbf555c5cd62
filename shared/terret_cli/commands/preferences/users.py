"""What an agent has learned about a user."""

from typing import Annotated

import typer

from terret_cli.commands.base import AgentOption, Answer, command, fields
from terret_cli.console import as_text
from terret_cli.session import connect

app = typer.Typer()
UserArgument = Annotated[str, typer.Argument(help="The user's id, as the agent gives it.")]


@command(app, "list")
def list_preferences(
    user: UserArgument,
    ended: Annotated[bool, typer.Option("--ended", help="Show past ones too.")] = False,
    agent: AgentOption = None,
) -> Answer:
    """List a user's preferences and suggestions, each with why it holds."""
    from terret_cli.render.preferences import preference_table

    with connect(agent) as session:
        listed = session.api.preferences.of_user(user, ended=ended)
    return Answer(listed, [preference_table(listed.preferences)])


@command(app)
def state(
    user: UserArgument,
    text: Annotated[str, typer.Argument(help='Such as "keep it short".')],
    task: Annotated[str | None, typer.Option(help="Only in this kind of task.")] = None,
    setting: Annotated[str | None, typer.Option(help="Only in this setting.")] = None,
    corrects: Annotated[str | None, typer.Option(metavar="ID", help="The preference to change.")] = None,
    pinned: Annotated[bool | None, typer.Option("--pin/--unpin", help="Never leave it out.")] = None,
    expires_at: Annotated[str | None, typer.Option(metavar="TIME", help="When it ends, in ISO 8601.")] = None,
    agent: AgentOption = None,
) -> Answer:
    """State a preference for a user, or correct one."""
    from terret.api.preferences import Statement
    from terret_cli.render.preferences import preference_table

    # A correction keeps what the statement leaves out, so an option that was not given is not sent.
    parts = {"text": text, "task": task, "setting": setting, "pinned": pinned, "expires_at": expires_at}
    statement = Statement(**{name: part for name, part in parts.items() if part is not None})
    with connect(agent) as session:
        if corrects:
            preference = session.api.preferences.correct(user, corrects, statement)
        else:
            preference = session.api.preferences.state(user, statement)
    return Answer(preference, [preference_table([preference])])


@command(app)
def confirm(
    user: UserArgument,
    id: Annotated[str, typer.Argument(metavar="ID", help="From `terret preferences list`.")],
    agent: AgentOption = None,
) -> Answer:
    """Put a suggestion in force, or bring back a preference that has ended."""
    from terret_cli.render.preferences import preference_table

    with connect(agent) as session:
        preference = session.api.preferences.confirm(user, id)
    return Answer(preference, [preference_table([preference])])


@command(app)
def remove(
    user: UserArgument,
    id: Annotated[str, typer.Argument(metavar="ID", help="From `terret preferences list`.")],
    agent: AgentOption = None,
) -> Answer:
    """Remove one preference, or turn down a suggestion."""
    with connect(agent) as session:
        session.api.preferences.remove(user, id)
    return Answer({"removed": id}, [f"Removed {id}."])


@command(app)
def export(user: UserArgument, agent: AgentOption = None) -> Answer:
    """Print all that is kept of a user."""
    with connect(agent) as session:
        kept = session.api.preferences.export_user(user)
    return Answer(kept, [as_text(fields(kept), indent=2)])


@command(app)
def erase(user: UserArgument, agent: AgentOption = None) -> Answer:
    """Erase a user for good."""
    with connect(agent) as session:
        session.api.preferences.erase_user(user)
    return Answer({"erased": True}, ["Nothing of this user is left."])


@command(app)
def discard() -> Answer:
    """Give up on all parked feedback."""
    with connect() as session:
        result = session.api.preferences.discard_parked_feedback()
    return Answer(result, [f"Discarded {result.discarded:,} event(s)."])
