"""Keeps every case that the proposer has ever been given out of the held-out suite."""

import asyncio
from typing import NamedTuple

from sqlalchemy import select

from terret.errors import Invalid
from terret_gate.store import GateStore
from terret_gate.tables import applied_suites, dev_inputs
from terret_runtime.database import insert, upsert
from terret_trials.gate_api import Application
from terret_trials.scorers.builtin import check_cases
from terret_trials.suites.cases import Case, digest, fingerprint


class HeldOutSuite(NamedTuple):
    """What the gate makes of a project's two suites."""

    cases: list[Case]
    """The held-out cases that count."""
    dev_repeats: list[str]
    """The ids of the others, each of which repeats a dev case of today or of an earlier day."""
    applied: str
    """The digest that the project gives the suite, since it knows only today's dev cases."""
    new_dev_inputs: set[str]


async def held_out_suite(store: GateStore, name: str, application: Application) -> HeldOutSuite:
    """Leave out the cases that the proposer has seen, and check that the rest can give a verdict."""
    async with store.database.read() as sql:
        earlier = set(await sql.scalars(select(dev_inputs.c.fingerprint).filter_by(agent=name)))
    return await asyncio.to_thread(_leave_out_seen, application, earlier)


async def remember_suites(store: GateStore, name: str, suite: HeldOutSuite, kept: str) -> None:
    """Store the new dev cases' fingerprints, and the digest of what was kept of the held-out suite."""
    rows = [{"agent": name, "fingerprint": seen} for seen in sorted(suite.new_dev_inputs)]
    async with store.database.write(alone=False) as sql:
        if rows:
            await sql.execute(insert(sql, dev_inputs).on_conflict_do_nothing(), rows)
        await upsert(sql, applied_suites, [{"agent": name, "applied": suite.applied, "kept": kept}])


def _leave_out_seen(application: Application, earlier: set[str]) -> HeldOutSuite:
    check_cases(application.cases, application.runner.config.for_side("heldout"), "The held-out suite")
    current = set(application.dev_fingerprints)
    applied = []
    cases = []
    dev_repeats = []
    for case in application.cases:
        key = fingerprint(case.input)
        if key not in current:
            applied.append(case)
        if key in current or key in earlier:
            dev_repeats.append(case.id)
        else:
            cases.append(case)
    if not cases:
        raise Invalid(
            "Every held-out case repeats a dev case, past or present, so none is left to judge with."
        )
    slices = {name for case in cases for name in case.slices}
    missing = sorted(application.policy.protected.keys() - slices)
    if missing:
        besides = " but for those that repeat dev cases" if dev_repeats else ""
        raise Invalid(f"[gate] protects the slice {missing[0]!r}, and no held-out case is in it{besides}.")
    return HeldOutSuite(cases, dev_repeats, digest(applied), current - earlier)
