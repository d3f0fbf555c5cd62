"""The rules of preferences, with no I/O.

`PROFILE` decides what is known of one user, and `SHARING` what the proposer hears of all of an agent's users.
"""

import msgspec

from terret_preferences.domain import sharing
from terret_preferences.domain.commands import ProfileCommand
from terret_preferences.domain.decide import decide
from terret_preferences.domain.evolve import evolve
from terret_preferences.domain.state import Profile
from terret_runtime.eventlog.decider import Decider, SnapshotFormat

PROFILE_SNAPSHOTS = SnapshotFormat[Profile](
    msgspec.json.encode, msgspec.json.Decoder(Profile).decode, every=1
)
"""One is written with every change, so that `context` reads a single row."""

PROFILE = Decider[Profile, ProfileCommand](Profile(), decide, evolve, PROFILE_SNAPSHOTS, cached=False)
"""A user's stream is named by their `who`. No replica caches a profile, so none outlives an erasure."""

SHARING = Decider(sharing.Shared(), sharing.decide, sharing.evolve)
