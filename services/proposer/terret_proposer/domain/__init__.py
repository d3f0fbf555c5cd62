"""The proposer's rules, with no I/O: one stream for each agent, and one for each campaign."""

from terret_proposer.domain.agent import AGENT, agent_stream
from terret_proposer.domain.campaign import CAMPAIGN, campaign_stream

__all__ = ["AGENT", "CAMPAIGN", "agent_stream", "campaign_stream"]
