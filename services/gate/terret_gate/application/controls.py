"""Applying a project: registering its agent, or asking for a change of its controls."""

import asyncio
from typing import Literal

from terret.api.gate.agents import Applied
from terret.errors import Invalid
from terret.events import Actor
from terret.events.gate import AgentRegistered, Controls, ControlsProposed
from terret.model import new_id
from terret_gate.application import GateService
from terret_gate.domain.commands import ApplyControls
from terret_gate.domain.decide.controls import same_controls
from terret_gate.judging.questions import repeated_cases
from terret_trials.gate_api import Application
from terret_trials.scorers.builtin import check_cases
from terret_trials.suites.cases import Case, fingerprint


async def apply(
    service: GateService, name: str, actor: Actor, application: Application, again: bool
) -> Applied:
    """Store the project's suite and runner, and ask for its controls."""
    store = service.store
    cases, dev_repeats = await asyncio.to_thread(_held_out_cases, application)
    controls = Controls(
        approvals=application.policy.approvals,
        policy=application.policy.model_dump(mode="json"),
        editable=[rule.model_dump(mode="json", exclude_none=True) for rule in application.editable],
        suite=await store.trials.save_suite(cases),
        runner=await store.trials.save_runner(application.runner),
    )
    command = ApplyControls(name, new_id(), actor, application.files, controls, again)
    recorded = {type(event) for event in await service.execute(command)}

    agent = await store.agent(name)
    state: Literal["registered", "unchanged", "pending"] = "unchanged"
    change = command.change if ControlsProposed in recorded else None
    if agent.pending_controls:
        state = "pending"
        change = agent.pending_controls.id
    elif recorded & {AgentRegistered, ControlsProposed}:
        state = "registered"
    declined = agent.declined_controls
    return Applied(
        state=state,
        change=change,
        declined=declined.id if declined and same_controls(declined.controls, controls) else None,
        repeats=dev_repeats,
        duplicates=len(await repeated_cases(controls.suite, cases)),
        best=agent.best,
        live=agent.live,
    )


def _held_out_cases(application: Application) -> tuple[list[Case], list[str]]:
    """The cases that count, and the ids of those that repeat a dev case."""
    check_cases(application.cases, application.runner.config.for_side("heldout"), "The held-out suite")
    dev_fingerprints = set(application.dev_fingerprints)
    cases = []
    dev_repeats = []
    for case in application.cases:
        if fingerprint(case.input) in dev_fingerprints:
            dev_repeats.append(case.id)
        else:
            cases.append(case)
    if not cases:
        raise Invalid("Every held-out case repeats a dev case, so none is left to judge with.")
    slices = {name for case in cases for name in case.slices}
    missing = sorted(application.policy.protected.keys() - slices)
    if missing:
        besides = " but for those that repeat dev cases" if dev_repeats else ""
        raise Invalid(f"[gate] protects the slice {missing[0]!r}, and no held-out case is in it{besides}.")
    return cases, dev_repeats
