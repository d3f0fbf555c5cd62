"""Searches the declared settings: each choice, or a ladder over a range that narrows as the value moves."""

import json
from itertools import chain, zip_longest
from math import sqrt

from terret.api.proposer import Edit, SetValue
from terret_proposer.strategies.brief import Brief, accepted_changes
from terret_trials.surface.documents import dotted, same
from terret_trials.surface.rules import EditTarget, Scalar

SMALL_RANGE = 8
"""A range of no more whole numbers than this is tried in full."""


async def propose(brief: Brief) -> list[Edit]:
    """Other values for each setting in turn, but for those that an accepted edit moved away from."""
    ladders = [
        [_edit(target, value) for value in _values(target)] for target in brief.spots if _is_scalar(target)
    ]
    abandoned = {(change.file, change.key, change.old) for change in accepted_changes(brief)}
    edits = []
    for edit in chain.from_iterable(zip_longest(*ladders)):
        if edit is None:
            continue
        [change] = edit.changes
        if (change.file, change.key, change.new) not in abandoned:
            edits.append(edit)
    return edits


def _is_scalar(target: EditTarget) -> bool:
    return target.key is not None and isinstance(target.value, Scalar | None)


def _values(target: EditTarget) -> list[Scalar]:
    rule = target.rule
    current = target.value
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
    if whole and high - low <= SMALL_RANGE:
        return list(range(int(low), int(high) + 1))

    def between(first: float, second: float) -> float:
        # Over orders of magnitude, what matters is the ratio.
        wide = low >= 0 and max(first, second) > 20 * max(min(first, second), 1)
        return sqrt(max(first, 1) * max(second, 1)) if wide else (first + second) / 2

    start = min(max(current, low), high)
    up = between(start, high)
    down = between(start, low)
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


def _edit(target: EditTarget, value: Scalar) -> Edit:
    key = target.key or ()
    return Edit(
        changes=(SetValue(file=target.file, key=key, old=target.value, new=value),),
        summary=f"Set {dotted(key)} to {json.dumps(value, ensure_ascii=False)}",
        mechanism=f"It is a setting of {target.file}, now {json.dumps(target.value, ensure_ascii=False)}.",
    )
