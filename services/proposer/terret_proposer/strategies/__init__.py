"""Where edits come from. A strategy is an async function from a `Brief` to edits.

A package adds one under the entry point group `terret.strategies`.
"""

from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points

from terret.api.proposer import AddFile, Edit, Replace, SetValue
from terret.errors import Invalid
from terret_proposer.strategies import (
    combining,
    command,
    examples,
    mining,
    preferences,
    pruning,
    reflection,
    settings,
)
from terret_proposer.strategies.brief import Brief, Strategy

__all__ = ["AddFile", "Brief", "Edit", "Replace", "SetValue", "Strategy", "load"]

BUILT_IN: Mapping[str, Strategy] = {
    "combining": combining.propose,
    "command": command.propose,
    "examples": examples.propose,
    "settings": settings.propose,
    "mining": mining.propose,
    "reflection": reflection.propose,
    "pruning": pruning.propose,
    "preferences": preferences.propose,
}


def load(names: Sequence[str] | None) -> dict[str, Strategy]:
    """The named strategies, or all that are installed."""
    added = {point.name: point for point in entry_points(group="terret.strategies")}
    known = [*BUILT_IN, *sorted(added)]
    for name in names or ():
        if name not in known:
            raise Invalid(f"proposer.strategies: {name!r} is not installed. Choose from {', '.join(known)}.")
    return {name: BUILT_IN.get(name) or added[name].load() for name in names or known}
