"""Dividing one suite into dev and held-out."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from terret.errors import Invalid
from terret_trials.suites.cases import Case, as_text, fingerprint
from terret_trials.suites.records import normalize_name

Stratum = tuple[str, str]


def split(
    cases: Sequence[Case],
    share: float = 0.5,
    group_by: str | None = None,
    seed: int = 0,
    in_dev: Sequence[Case] = (),
    in_heldout: Sequence[Case] = (),
) -> tuple[list[Case], list[Case]]:
    """Dev and held-out, in the order given. Held-out gets `share` of each slice, or else of each answer.

    Cases with the same input stay on one side, and so do those that agree in the column `group_by`.
    One that is already `in_dev` or `in_heldout` stays there. Where those rules clash, dev wins.
    """
    units = _units(cases, group_by)
    if len(units) < 2:
        tie = f"the same input or {group_by}" if group_by else "the same input"
        raise Invalid(f"The suite cannot be split: cases with {tie} stay together, and that is all of them.")
    random.Random(seed).shuffle(units)
    units.sort(key=len, reverse=True)  # small ones come last, to even out what large ones leave

    sides = _Sides(cases, share)
    dev_inputs = {fingerprint(case.input) for case in in_dev}
    placed_inputs = dev_inputs | {fingerprint(case.input) for case in in_heldout}
    free = []
    for unit in units:
        inputs = {fingerprint(case.input) for case in unit} if placed_inputs else set()
        if inputs & placed_inputs:
            sides.place(unit, held_out=not inputs & dev_inputs)
        else:
            free.append(unit)
    for unit in free:
        must_fill_a_side = unit is free[-1] and not (sides.dev and sides.heldout)
        sides.place(unit, held_out=not sides.heldout if must_fill_a_side else sides.is_better_held_out(unit))
    dev = [case for case in cases if case.id in sides.dev]
    heldout = [case for case in cases if case.id in sides.heldout]
    return dev, heldout


class _Sides:
    """The ids placed so far, and by how many cases each stratum's held-out part exceeds its share."""

    def __init__(self, cases: Sequence[Case], share: float) -> None:
        self.dev: set[str] = set()
        self.heldout: set[str] = set()
        self._share = share
        self._strata = {case.id: _strata(case) for case in cases}
        self._sizes = Counter(stratum for strata in self._strata.values() for stratum in strata)
        self._excess: dict[Stratum, float] = defaultdict(float)

    def is_better_held_out(self, unit: Sequence[Case]) -> bool:
        """Whether that leaves the smaller squared imbalance, in which a rare stratum weighs more."""
        changes = (
            count * (self._excess[stratum] + count * (0.5 - self._share)) / self._sizes[stratum]
            for stratum, count in self._count(unit).items()
        )
        return sum(changes) < 0

    def place(self, unit: Sequence[Case], *, held_out: bool) -> None:
        side = self.heldout if held_out else self.dev
        side.update(case.id for case in unit)
        for stratum, count in self._count(unit).items():
            self._excess[stratum] += count * (held_out - self._share)

    def _count(self, unit: Sequence[Case]) -> Counter[Stratum]:
        strata = (stratum for case in unit for stratum in self._strata[case.id])
        return Counter(stratum for stratum in strata if self._sizes[stratum] > 1)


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
