"""What one user adds to the counts on the operator's page. A count's name holds nobody's words."""

from collections import Counter
from itertools import pairwise
from typing import Literal, NamedTuple

from terret_preferences.domain.state import Profile


class Count(NamedTuple):
    """One count among an agent's users: of preferences in a state, of trials by ending, or of refusals."""

    agent: str
    kind: Literal["state", "trial", "refusal"]
    name: str


def counts_of(agent: str, profile: Profile) -> Counter[Count]:
    """A profile's part in each count."""
    found = Counter(Count(agent, "refusal", refusal.cause) for refusal in profile.refusals)
    for preference in profile.preferences:
        found[Count(agent, "state", preference.state)] += 1
        for before, after in pairwise(preference.history):
            if before.state == "trial" and after.state != "trial":
                found[Count(agent, "trial", after.why)] += 1
    return found
