"""Comparing a project on disk with the controls that the gate holds."""

import asyncio
import hashlib
from pathlib import PurePosixPath

from sqlalchemy import select

from terret.api.gate.agents import ControlsComparison, ControlsOutline
from terret.events.gate import Controls
from terret.model import read_settings
from terret.policy import Policy
from terret_gate.domain.state import ControlsChange, ids
from terret_gate.queries.visibility import sees_controls
from terret_gate.store import GateStore
from terret_gate.tables import applied_suites
from terret_runtime.principals import Principal
from terret_trials.gate_api import ProjectTables
from terret_trials.project_files import CODE
from terret_trials.runners.snapshot import Runner
from terret_trials.surface.rules import Editable


async def compare_controls(
    store: GateStore, name: str, tables: ProjectTables, caller: Principal
) -> ControlsComparison:
    """How a project's tables differ from the controls in force, the pending ones and the declined ones."""
    agent = await store.agent(name)

    async def outline_of(change: ControlsChange | None) -> ControlsOutline | None:
        if change is None:
            return None
        outline = await _outline(store, change.controls, change.id, tables, caller)
        return outline.model_copy(update={"is_judged": change.id in ids(agent.accepted_code)})

    pending = agent.pending_controls
    for proposal in agent.accepted_code:
        if proposal.controls and not agent.pending_controls:
            pending = ControlsChange(proposal.id, proposal.authors[0], proposal.controls)
    return ControlsComparison(
        in_force=await _outline(store, agent.controls, None, tables, caller),
        pending=await outline_of(pending),
        declined=await outline_of(agent.declined_controls),
        reduced_suites=await _reduced_suites(store, name) if sees_controls(caller) else {},
    )


async def _reduced_suites(store: GateStore, name: str) -> dict[str, str]:
    suites = applied_suites.c
    query = select(suites.applied, suites.kept).where(suites.agent == name, suites.applied != suites.kept)
    async with store.database.read() as sql:
        return {row.applied: row.kept for row in await sql.execute(query)}


async def _outline(
    store: GateStore, controls: Controls, change: str | None, tables: ProjectTables, caller: Principal
) -> ControlsOutline:
    runner = await store.trials.runner(controls.runner)
    code, data = await asyncio.to_thread(_hash_files, runner)
    is_same = {
        "[runner]": runner.config.model_dump() == tables.runner.for_side("heldout").model_dump(),
        "[gate]": read_settings(Policy, controls.policy) == tables.policy,
        "[[editable]]": [read_settings(Editable, rule) for rule in controls.editable] == tables.editable,
        "`harness`": runner.harness_patterns == tables.harness_patterns,
    }
    return ControlsOutline(
        change=change,
        differing_tables=[table for table, same in is_same.items() if not same],
        code=code,
        data=data if sees_controls(caller) else None,
        suite=controls.suite if sees_controls(caller) else None,
    )


def _hash_files(runner: Runner) -> tuple[dict[str, str], dict[str, str]]:
    """The hashes of the code with the files that it names, and those of the rest.

    The split does not depend on the suite, so a file's absence from the first part says nothing of it.
    """
    sources = [file.data for name, file in runner.code.items() if PurePosixPath(name).suffix in CODE]
    source = b"\n".join([runner.config.name.encode(), *sources])
    code: dict[str, str] = {}
    data: dict[str, str] = {}
    for name, file in runner.code.items():
        path = PurePosixPath(name)
        part = code if path.suffix in CODE or path.name.encode() in source else data
        part[name] = hashlib.sha256(file.data).hexdigest()
    return code, data
