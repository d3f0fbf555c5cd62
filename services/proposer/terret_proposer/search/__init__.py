"""A campaign's search, with no database or bus: all it needs of the world is a `SearchPort`.

Given the same plan and the same answers it makes the same choices. So a campaign resumes by a replay from
its start, in which finished runs and saved steps cost nothing. `rounds.py` is the place to start reading.
"""

from terret_proposer.search.port import SearchInputs, SearchPort, StopCampaign
from terret_proposer.search.rounds import Search

__all__ = ["Search", "SearchInputs", "SearchPort", "StopCampaign"]
