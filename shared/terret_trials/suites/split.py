"""Dividing one suite into dev and held-out."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from terret.errors import Invalid
from terret_trials.suites.cases import Case, as_text, fingerprint
from terret_trials.suites.records import normalize_name

Stratum = tuple[str, str]


def split(
    cases: Sequence[Case], share: float = 0.5, group_by: str | None = None, seed: int = 0
) -> tuple[list[Case], list[Case]]:
    """Dev and held-out, in the order given. Held-out gets `share` of each slice, or else of each answer.

    Cases with the same input stay on one side, and so do those that agree in the column `group_by`.
    """
    units = _units(cases, group_by)
    if len(units) < 2:
        tie = f"the same input or {group_by}" if group_by else "the same input"
        raise Invalid(f"The suite cannot be split: cases with {tie} stay together, and that is all of them.")
    random.Random(seed).shuffle(units)
    units.sort(key=len, reverse=True)  # small ones come last, to even out what large ones leave
    strata = {case.id: _strata(case) for case in cases}
    sizes = Counter(stratum for own in strata.values() for stratum in own)
    excess: dict[Stratum, float] = defaultdict(float)
    heldout: set[str] = set()
    dev: set[str] = set()
    for unit in units:
        counts = Counter(stratum for case in unit for stratum in strata[case.id] if sizes[stratum] > 1)
        # Which side leaves the smaller squared imbalance, where a rare stratum weighs more.
        is_held_out = (
            sum(
                count * (excess[stratum] + count * (0.5 - share)) / sizes[stratum]
                for stratum, count in counts.items()
            )
            < 0
        )
        if unit is units[-1] and not (dev and heldout):
            is_held_out = not heldout
        side = heldout if is_held_out else dev
        side.update(case.id for case in unit)
        for stratum, count in counts.items():
            excess[stratum] += count * (is_held_out - share)
    return [case for case in cases if case.id in dev], [case for case in cases if case.id in heldout]


def _strata(case: Case) -> list[Stratum]:
    slices = [("slice", name) for name in case.slices or [""]]
    return [("all", ""), *slices, *([] if case.slices else [("answer", as_text(case.expected))])]


def _units(cases: Sequence[Case], group_by: str | None) -> list[list[Case]]:
    """The sets of cases that must stay together, found by union-find."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    inputs = [fingerprint(case.input) for case in cases]
    if group_by:
        for case, key in zip(cases, inputs, strict=True):
            parents[root(key)] = root(f"group {_group(case, group_by)}")
    units = defaultdict(list)
    for case, key in zip(cases, inputs, strict=True):
        units[root(key)].append(case)
    return list(units.values())


def _group(case: Case, column: str) -> str:
    slices = ",".join(case.slices) or None
    parts = {"expected": case.expected, "slice": slices, "slices": slices}
    fields = parts | (case.input if isinstance(case.input, dict) else {}) | case.metadata
    named = {normalize_name(name): value for name, value in fields.items()}
    value = named.get(normalize_name(column), named.get(normalize_name(column.rpartition(".")[2])))
    if value is None:
        others = ", ".join(case.metadata) or "none"
        raise Invalid(f"The case {case.id!r} has no {column!r} to group by. Its other columns are: {others}.")
    return fingerprint(value)
