"""A campaign's record. The search chooses what happens; this sees to it that each thing happens once."""

from pydantic import TypeAdapter

from terret_proposer.domain.campaign.commands import CampaignCommand
from terret_proposer.domain.campaign.decide import decide
from terret_proposer.domain.campaign.evolve import evolve
from terret_proposer.domain.campaign.state import Campaign
from terret_runtime.eventlog.decider import Decider, SnapshotFormat

_STATE: TypeAdapter[Campaign | None] = TypeAdapter(Campaign | None)

CAMPAIGN: Decider[Campaign | None, CampaignCommand] = Decider(
    None, decide, evolve, snapshots=SnapshotFormat(_STATE.dump_json, _STATE.validate_json)
)
"""Its state is None until the campaign starts."""


def campaign_stream(campaign: str) -> str:
    """The name of a campaign's stream."""
    return f"campaign/{campaign}"
