"""Comparing a project on disk with the controls that the gate holds."""

import asyncio
import hashlib
from pathlib import PurePosixPath

from fastapi import APIRouter

from terret.api.gate.agents import (
    ControlsComparison,
    ControlsOutline,
)
from terret.events.gate import Controls
from terret.policy import Policy
from terret_gate.agent.state import Amendment
from terret_gate.api.parts import PREFIX, Member, Name
from terret_gate.gate import Gate
from terret_gate.views import sees_controls
from terret_runtime.web.principals import Principal
from terret_trials.gate_api import ProjectTables
from terret_trials.project_files import CODE
from terret_trials.runners.snapshot import Runner
from terret_trials.surface.rules import Editable


def router(gate: Gate) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["agents"])

    @routes.post("/controls/compare")
    async def compare_controls(agent: Name, tables: ProjectTables, caller: Member) -> ControlsComparison:
        """Whether a project holds the controls in force, or ones that were asked for. Nothing is recorded."""
        state = await gate.agent(agent)

        async def outline_of(amendment: Amendment | None) -> ControlsOutline | None:
            if amendment is None:
                return None
            return await _outline(gate, amendment.controls, amendment.id, tables, caller)

        return ControlsComparison(
            in_force=await _outline(gate, state.controls, None, tables, caller),
            pending=await outline_of(state.amendment),
            declined=await outline_of(state.declined),
        )

    return routes


async def _outline(
    gate: Gate, controls: Controls, change: str | None, tables: ProjectTables, caller: Principal
) -> ControlsOutline:
    runner = await gate.trials.runner(controls.runner)
    code, data = await asyncio.to_thread(_hash_files, runner)
    is_same = {
        "[runner]": runner.config.model_dump() == tables.runner.for_side("heldout").model_dump(),
        "[gate]": Policy.model_validate(controls.policy) == tables.policy,
        "[[editable]]": [Editable.model_validate(rule) for rule in controls.editable] == tables.editable,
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
