"""Searches the declared settings: each choice, or a ladder over a range that narrows as the value moves."""

import json
from itertools import zip_longest
from math import sqrt

from terret.api.proposer import Edit, SetValue
from terret_proposer.strategies.brief import Brief
from terret_trials.surface.documents import dotted, same
from terret_trials.surface.rules import EditTarget, Scalar

FEW = 8
"""A range of no more whole numbers than this is tried in full."""


async def propose(brief: Brief) -> list[Edit]:
    ladders = [[_edit(spot, value) for value in _values(spot)] for spot in brief.spots if _is_scalar(spot)]
    accepted = (c for one in brief.history.values() if one.fate == "accepted" for c in one.edit.changes)
    left = {(change.file, change.key, change.old) for change in accepted}
    edits = (edit for rung in zip_longest(*ladders) for edit in rung if edit)
    return [edit for edit in edits if ((one := edit.changes[0]).file, one.key, one.new) not in left]


def _is_scalar(spot: EditTarget) -> bool:
    return spot.key is not None and isinstance(spot.value, Scalar | None)


def _values(spot: EditTarget) -> list[Scalar]:
    rule, current = spot.rule, spot.value
    values: list[Scalar] = []
    if rule.choices:
        values = list(rule.choices)
    elif rule.min is not None and rule.max is not None:
        values = list(_ladder(rule.min, rule.max, current if type(current) in (int, float) else rule.min))
    elif isinstance(current, bool):
        values = [not current]
    return [value for value in values if not same(value, current)]


def _ladder(low: float, high: float, current: float) -> list[float]:
    whole = all(isinstance(number, int) for number in (low, high, current))
    if whole and high - low <= FEW:
        return list(range(int(low), int(high) + 1))

    def between(one: float, other: float) -> float:
        # Over orders of magnitude, what matters is the ratio.
        wide = low >= 0 and max(one, other) > 20 * max(min(one, other), 1)
        return sqrt(max(one, 1) * max(other, 1)) if wide else (one + other) / 2

    start = min(max(current, low), high)
    up, down = between(start, high), between(start, low)
    rungs = [
        high,
        low,
        up,
        down,
        between(start, up),
        between(start, down),
        between(up, high),
        between(down, low),
    ]
    rounded = (round(rung) if whole else float(f"{rung:.3g}") for rung in rungs)
    return list(dict.fromkeys(min(max(rung, low), high) for rung in rounded))


def _edit(spot: EditTarget, value: Scalar) -> Edit:
    key = spot.key or ()
    return Edit(
        changes=(SetValue(file=spot.file, key=key, old=spot.value, new=value),),
        summary=f"Set {dotted(key)} to {json.dumps(value, ensure_ascii=False)}",
        mechanism=f"It is a setting of {spot.file}, now {json.dumps(spot.value, ensure_ascii=False)}.",
    )
