"""How a result file is to be read: which metric counts, on what scale, and what names a slice."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from terret.errors import Invalid
from terret_gate.compare import rows
from terret_trials.suites.records import normalize_name

USUAL_SLICE_KEYS = ("slices", "slice")
_NUMBER = r"(-?\d+(?:\.\d+)?)"


class Scale(NamedTuple):
    """The worst and the best score."""

    worst: float = 0
    best: float = 1

    @classmethod
    def parse(cls, text: str) -> "Scale":
        """A scale as it is typed, such as `1-5` or `0 to 100`."""
        ends = re.fullmatch(rf"\s*{_NUMBER}\s*(?:-|–|\.\.|:|,|to)\s*{_NUMBER}\s*", text)
        if not ends or float(ends[1]) == float(ends[2]):
            raise Invalid(f"--scale takes the worst and the best score, as in 1-5, not {text!r}.")
        return cls(float(ends[1]), float(ends[2]))


@dataclass(frozen=True)
class ReadOptions:
    """What every reader needs to know beside the file."""

    metric: str | None = None
    scale: Scale = field(default_factory=Scale)
    slice_by: Sequence[str] = ()

    def score(self, value: object, place: str) -> float | None:
        """A score brought onto 0 to 1, or None for an empty cell. Flags and percentages need no scale."""
        if rows.is_blank(value):
            return None
        worst, best = self.scale
        text = str(value).strip()
        if isinstance(value, bool):
            found = float(value)
        elif text.endswith("%"):
            found = rows.number(text[:-1]) / 100
        else:
            found = (rows.number(value) - worst) / (best - worst)
        if not 0 <= found <= 1:
            raise Invalid(
                f"{place}: the score {value!r:.40} is not a number from {worst:g} to {best:g}. "
                "Give another scale as in --scale 1-5."
            )
        return found

    def slices(self, *sources: object) -> tuple[str, ...]:
        """The slices that a run's columns or metadata name. With several keys, names begin with theirs."""
        fields = {
            normalize_name(name): value
            for source in sources
            if isinstance(source, Mapping)
            for name, value in source.items()
        }
        found = []
        for key in self.slice_by or USUAL_SLICE_KEYS:
            names = _names_in(fields.get(normalize_name(key)))
            found += [f"{key}:{name}" for name in names] if len(self.slice_by) > 1 else names
        return tuple(found)


def _names_in(value: object) -> list[str]:
    if isinstance(value, list):
        return [rows.label(name) for name in value]
    if rows.is_blank(value):
        return []
    parts = (part.strip(" []'\"") for part in re.split("[,;|]", rows.label(value)))
    return [part for part in parts if part]
