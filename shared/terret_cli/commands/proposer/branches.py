"""A campaign's result, as a git branch."""

from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Invalid, Refused
from terret_cli.commands.base import AgentOption, Answer, MarkdownOption, command
from terret_cli.console import err, short, show
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret.api.gate.changes import Change

app = typer.Typer()
SUBJECT_CHARS = 72
STANDING = ("waiting", "canary", "released")


@command(app, panel="Improving")
def branch(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, terret/CAMPAIGN.", show_default=False)
    ] = None,
    campaign: Annotated[str, typer.Option(help="By default, the newest.")] = "latest",
    markdown: MarkdownOption = False,
    agent: AgentOption = None,
) -> Answer:
    """Make a git branch from HEAD, with a commit for each change that the gate accepted in a campaign."""
    from terret_cli.api.campaigns import with_verdicts
    from terret_cli.project import git
    from terret_cli.render.pull_requests import campaign_summary
    from terret_cli.versions import digests_of

    with connect(agent) as session:
        if session.own_project is None:
            raise Invalid(f"Run this in a checkout of the project of {session.agent}.")
        source = session.own_project.harness_source
        result = with_verdicts(session.api, session.api.proposer.campaign(campaign))
        id = result.report.id
        judged = [proposal.change for proposal in result.proposals if proposal.change]
        changes = [change for change in judged if change.decision == "accepted" and change.state in STANDING]
        if not changes:
            raise Refused(f"The campaign {id} has no accepted change that still stands.")
        prefix = git.path_from_top(source.root)
        commits = [
            git.Commit(_message(change), session.api.proposer.patch(id, prefix, change.id))
            for change in changes
        ]
    name = name or f"terret/{id}"
    hashes = git.create_branch(source.root, name, commits)
    if changes[-1].digest not in digests_of(git.read_harness(source, hashes[-1])):
        show(err, "The campaign began from another harness than HEAD's, so the branch's was not judged.")
    data = {"branch": name, "campaign": id, "commits": hashes, "changes": [change.id for change in changes]}
    made = f"Made the branch {name}, with {len(hashes)} commit(s)."
    if markdown:
        show(err, made)
        summary = campaign_summary(id, changes, hashes)
        return Answer(data | {"markdown": summary}, [summary])
    lines = [f"  {short(commit)} {change.summary}" for commit, change in zip(hashes, changes, strict=True)]
    return Answer(data, [made, *lines])


def _message(change: "Change") -> str:
    """One line of summary, so that a model's words cannot pose as the trailers below them."""
    summary = " ".join("".join(char if char.isprintable() else " " for char in change.summary).split())
    subject = summary if len(summary) <= SUBJECT_CHARS else f"{summary[: SUBJECT_CHARS - 1]}…\n\n{summary}"
    return f"{subject}\n\nTerret-Change: {change.id}\nTerret-Version: {change.digest}\n"
