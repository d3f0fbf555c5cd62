"""Brings back the edits that helped too little to send, so that they can add up with later ones."""

from terret.api.proposer import Edit
from terret_proposer.strategies.brief import Brief


async def propose(brief: Brief) -> list[Edit]:
    """The edits that are still open, the greatest estimated gain first."""
    hopeful = [attempt for attempt in brief.history.values() if attempt.fate == "open"]
    hopeful.sort(key=lambda attempt: -attempt.estimate.gain if attempt.estimate else 0)
    return [attempt.edit for attempt in hopeful]
