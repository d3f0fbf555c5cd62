"""Taking in a proposal, from a person or from a campaign."""

from sqlalchemy import select

from terret import harness
from terret.api.gate.changes import Submission
from terret.errors import Invalid
from terret.events import Actor
from terret.events.gate import ProposalReceived
from terret.events.proposer import ProposalSubmitted
from terret.model import new_id, now
from terret_gate.application import GateService, execute_in
from terret_gate.domain.commands import SubmitProposal
from terret_gate.parents import find_parent
from terret_gate.projections.versions import read_files
from terret_gate.tables import changes
from terret_runtime.eventlog.transaction import Transaction

PROPOSER = Actor(name="proposer", machine=True)
"""The author of whatever comes from the proposer's NATS account."""
PATHS_IN_SUMMARY = 3


async def propose_by_hand(service: GateService, name: str, author: Actor, submission: Submission) -> str:
    """Queue a harness that someone has edited, and return the proposal's id."""
    files = submission.files
    agent = await service.store.agent(name)
    parent = await find_parent(service.store, name, agent, files, submission.parent, author.name)
    edited = harness.changed(await service.store.files(name, parent), files)
    received = new_proposal(name, author, submission, parent, edited)
    await service.execute(SubmitProposal(name, received))
    return received.proposal


def new_proposal(
    name: str, author: Actor, submission: Submission, parent: str, edited: list[str]
) -> ProposalReceived:
    """The event for a submission. Without a summary of its own, it names what was `edited`."""
    return ProposalReceived(
        agent=name,
        at=now(),
        proposal=new_id(),
        authors=[author],
        parent=parent,
        digest=harness.digest(submission.files),
        files=submission.files,
        summary=submission.summary or _default_summary(edited),
        claim=submission.claim,
        claimed_gain=submission.claimed_gain,
        commit=submission.commit,
        ref=submission.ref,
    )


async def propose_for_campaign(transaction: Transaction, submitted: ProposalSubmitted) -> None:
    """Queue what a campaign has found."""
    name = submitted.agent
    if await transaction.sql.scalar(select(changes.c.id).filter_by(agent=name, id=submitted.proposal)):
        raise Invalid(f"The id {submitted.proposal} already belongs to another change.")
    await read_files(transaction.sql, name, submitted.parent)  # raises for an unknown parent
    received = ProposalReceived(
        agent=name,
        at=now(),
        proposal=submitted.proposal,
        authors=[PROPOSER, submitted.started_by],
        parent=submitted.parent,
        digest=harness.digest(submitted.files),
        files=submitted.files,
        summary=submitted.summary,
        claim=submitted.claim,
        claimed_gain=submitted.claimed_gain,
        campaign=submitted.campaign,
    )
    await execute_in(transaction, SubmitProposal(name, received))


def _default_summary(edited: list[str]) -> str:
    summary = f"Edits {', '.join(edited[:PATHS_IN_SUMMARY]) or 'nothing'}"
    if len(edited) > PATHS_IN_SUMMARY:
        summary += f" and {len(edited) - PATHS_IN_SUMMARY:,} more"
    return summary
