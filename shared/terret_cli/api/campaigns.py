"""A campaign from the proposer, joined with its verdicts from the gate."""

from contextlib import suppress
from dataclasses import dataclass

from terret.api.gate.changes import Change
from terret.api.proposer import CampaignReport, Proposal
from terret.errors import NotFound
from terret_cli.api import Api
from terret_cli.api.payloads import Evidence


@dataclass(frozen=True)
class ProposalResult:
    """A proposal, and the gate's change for it once the gate has one."""

    proposal: Proposal
    change: Change | None

    @property
    def decision(self) -> str | None:
        """None while the gate judges it."""
        return self.change.decision if self.change else self.proposal.decision

    @property
    def reason(self) -> str | None:
        """Why it was decided so."""
        return self.change.reason if self.change else self.proposal.reason

    @property
    def evidence(self) -> Evidence | None:
        """The gate gives it only for a reviewer's token."""
        return Evidence.read(self.change.evidence) if self.change and self.change.evidence else None


@dataclass(frozen=True)
class CampaignResult:
    """A campaign, what became of its proposals, and the agent's versions now."""

    report: CampaignReport
    proposals: list[ProposalResult]
    best: str
    live: str

    @property
    def last_accepted(self) -> str | None:
        """The id of the proposal whose approval releases all that the campaign gained."""
        accepted = [result.proposal.id for result in self.proposals if result.decision == "accepted"]
        return accepted[-1] if accepted else None


def with_verdicts(api: Api, report: CampaignReport) -> CampaignResult:
    """Fetch each verdict straight from the gate, since evidence never passes through the proposer."""
    proposals = [ProposalResult(proposal, _change_of(api, proposal)) for proposal in report.proposals]
    api.operations.wait_for_delivery("gate", to="ledger", role="author")
    status = api.gate.status(role="author")
    return CampaignResult(report, proposals, status.best, status.live)


def _change_of(api: Api, proposal: Proposal) -> Change | None:
    if proposal.decision != "dropped":
        with suppress(NotFound):
            return api.gate.change(proposal.id)
    return None
