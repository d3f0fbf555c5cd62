"""Routes that compare a project on disk with what the gate holds. None of them records anything."""

from fastapi import APIRouter

from terret.api.gate.agents import ControlsComparison, FileHashes
from terret_gate.api.auth import CanCompareFiles, CanReadChanges
from terret_gate.api.schemas import AGENT_PATH, HARNESS_BYTES, AgentInPath
from terret_gate.application import GateService
from terret_gate.queries import controls, files
from terret_trials.gate_api import ProjectTables


def router(service: GateService) -> APIRouter:
    """The routes for projects."""
    routes = APIRouter(prefix=AGENT_PATH, tags=["agents"])
    store = service.store

    @routes.post("/controls/compare")
    async def compare_controls(
        agent: AgentInPath, tables: ProjectTables, caller: CanReadChanges
    ) -> ControlsComparison:
        """Whether a project holds the controls in force, or ones that were asked for."""
        return await controls.compare_controls(store, agent, tables, caller)

    @routes.get("/retired")
    async def retired(agent: AgentInPath, _: CanCompareFiles) -> dict[str, list[str]]:
        """The files of earlier live versions that a folder with the live one should no longer hold."""
        return await files.retired_files(store, agent)

    @routes.post("/files/unrecorded", max_body_size=HARNESS_BYTES)
    async def unrecorded_files(agent: AgentInPath, body: FileHashes, _: CanCompareFiles) -> list[str]:
        """The paths whose text no version, released or only proposed, has had."""
        return await files.unrecorded_files(store, agent, body.files)

    return routes
