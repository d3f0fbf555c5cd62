"""What people bring to the gate: a project's controls, harnesses to be judged, and their reviews."""

import asyncio
from dataclasses import replace

from terret import harness
from terret.api.gate.agents import (
    Applied,
)
from terret.api.gate.changes import (
    UNDECIDED,
    Submission,
)
from terret.errors import Invalid, Refused
from terret.events import Actor
from terret.events.gate import AgentRegistered, Controls, ControlsProposed, ProposalReceived
from terret.model import new_id, now
from terret_gate import queries, runs
from terret_gate.agent import AGENT
from terret_gate.agent.controls import Apply, same
from terret_gate.agent.judgements import Submit
from terret_gate.agent.releases import NotWaiting, Review, RollBack
from terret_gate.gate import Gate, handle, stream
from terret_gate.parents import find_parent
from terret_gate.versions import files_of
from terret_trials.gate_api import Application
from terret_trials.scorers.builtin import check_cases
from terret_trials.suites import cases as suites
from terret_trials.suites.cases import Case


async def apply(gate: Gate, name: str, actor: Actor, application: Application, again: bool) -> Applied:
    cases, repeats = await asyncio.to_thread(_held_out, application)
    controls = Controls(
        approvals=application.policy.approvals,
        policy=application.policy.model_dump(mode="json"),
        editable=[rule.model_dump(mode="json", exclude_none=True) for rule in application.editable],
        suite=await gate.trials.save_suite(cases),
        runner=await gate.trials.save_runner(application.runner),
    )
    events = await gate.do(Apply(name, change := new_id(), actor, application.files, controls, again))
    agent = await gate.agent(name)
    proposed = any(isinstance(event, ControlsProposed) for event in events)
    registered = proposed or any(isinstance(event, AgentRegistered) for event in events)
    return Applied(
        state="pending" if agent.amendment else "registered" if registered else "unchanged",
        change=agent.amendment.id if agent.amendment else change if proposed else None,
        declined=agent.declined.id if agent.declined and same(agent.declined.controls, controls) else None,
        repeats=repeats,
        duplicates=len(await runs.repeats(controls.suite, cases)),
        best=agent.best,
        live=agent.live,
    )


def _held_out(application: Application) -> tuple[list[Case], list[str]]:
    """The cases that count, and the ids of those that repeat a dev case."""
    check_cases(application.cases, application.runner.config.for_side("heldout"), "The held-out suite")
    dev = set(application.dev_fingerprints)
    repeats = dict.fromkeys(case.id for case in application.cases if suites.fingerprint(case.input) in dev)
    cases = [case for case in application.cases if case.id not in repeats]
    if not cases:
        raise Invalid("Every held-out case repeats a dev case, so none is left to judge with.")
    if missing := sorted(
        application.policy.protected.keys() - {name for case in cases for name in case.slices}
    ):
        besides = " but for those that repeat dev cases" if repeats else ""
        raise Invalid(f"[gate] protects the slice {missing[0]!r}, and no held-out case is in it{besides}.")
    return cases, list(repeats)


async def propose(gate: Gate, name: str, actor: Actor, submission: Submission) -> str:
    files = submission.files
    parent = await find_parent(gate, name, files, submission.parent)
    edited = harness.changed(await gate.files(name, parent), files)
    received = ProposalReceived(
        agent=name,
        at=now(),
        proposal=new_id(),
        authors=[actor],
        parent=parent,
        digest=harness.digest(files),
        files=files,
        summary=submission.summary or _summary(edited),
        **submission.model_dump(include={"claim", "claimed_gain", "commit", "ref"}),
    )
    await gate.do(Submit(name, received))
    return received.proposal


async def review(gate: Gate, command: Review) -> None:
    try:
        await gate.do(command)
    except NotWaiting:
        change = await queries.whole_change(gate, command.agent, command.change)
        said = {"closed": f"was {change.decision or 'a pilot'}", "canary": "is in a canary"}
        standing = (
            "has no verdict yet"
            if change.state in UNDECIDED
            else said.get(change.state, f"is {change.state}")
        )
        raise Refused(
            f"{change.id} does not await review: it {standing}. {change.ending or ''}".strip()
        ) from None


async def roll_back(gate: Gate, command: RollBack) -> None:
    await gate.agent(name := command.agent)
    async with gate.log.transaction() as transaction:
        if target := command.target(await transaction.load(AGENT, stream(name))):
            command = replace(command, files=await files_of(transaction.sql, name, target.digest))
        await handle(transaction, command)


def _summary(edited: list[str]) -> str:
    more = f" and {len(edited) - 3:,} more" if len(edited) > 3 else ""
    return f"Edits {', '.join(edited[:3]) or 'nothing'}{more}"
