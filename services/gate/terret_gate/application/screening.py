"""Keeps held-out text out of all that the gate records, since the ledger and the proposer get its record.

Every command passes `screen` on its way to the log. A message names a file at most, and never a case.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from pydantic import JsonValue
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Invalid
from terret.events.gate import AgentRegistered, Controls, ControlsProposed
from terret.events.operations import MessageDiscarded
from terret_gate.application.scanner import Scanner, encoded, load_scanner, read_document
from terret_gate.domain import AGENT, agent_stream
from terret_gate.domain.commands import (
    ApplyControls,
    DropProposal,
    ReasonedCommand,
    RebaseProposal,
    RefuseProposal,
    RequestEmergency,
    SubmitProposal,
    only_stops,
)
from terret_gate.domain.decide.controls import apply_controls
from terret_gate.domain.decide.judgements import TOOK_ATTEMPT, closed_reason
from terret_gate.domain.state import Agent, Proposal
from terret_gate.projections.versions import is_recorded, read_files
from terret_runtime.eventlog.decider import Command
from terret_runtime.eventlog.transaction import Transaction
from terret_trials.runners.snapshot import Runner
from terret_trials.suites.cases import texts

FREE_TEXT = ("summary", "reason", "ref", "commit")
WITHHELD = "The reason is withheld, since it may quote a held-out case."


async def screen(sql: AsyncConnection, agent: Agent, command: Command) -> Command:
    """The command, or what takes its place where it holds held-out text. Raises where nothing can."""
    if isinstance(command, ApplyControls):
        await _screen_controls(sql, agent, command)
    if not agent.registered:
        return command
    if isinstance(command, SubmitProposal):
        return await _screen_proposal(sql, agent, command)
    if isinstance(command, RebaseProposal):
        return await _screen_rebase(sql, agent, command)
    if isinstance(command, RequestEmergency):
        await _check_emergency(sql, agent, command)
    if isinstance(command, ReasonedCommand):
        return await _screen_words(sql, agent, command)
    return command


def screened_alike(first: Agent, second: Agent) -> bool:
    """Whether a command that was screened for one state of an agent needs no screening for the other."""
    return _screened_against(first) == _screened_against(second)


def _screened_against(agent: Agent) -> tuple[object, ...]:
    return (
        agent.controls,
        agent.pending_controls,
        agent.declined_controls,
        agent.code_proposals,
        agent.best,
        agent.live,
        _versions_in_play(agent),
        closed_reason(agent),
    )


async def _screen_rebase(sql: AsyncConnection, agent: Agent, command: RebaseProposal) -> Command:
    scanner = await _scanner_for(sql, agent)
    best = await read_files(sql, command.agent, agent.best)
    place = await asyncio.to_thread(scanner.file_adding_to, command.files, best)
    if place is None:
        return command
    reason = f"Once it is applied to best, {place} holds a held-out case. That {TOOK_ATTEMPT}"
    return DropProposal(command.agent, command.expected, reason, costs_attempt=True)


async def _check_emergency(sql: AsyncConnection, agent: Agent, command: RequestEmergency) -> None:
    scanner = await _scanner_for(sql, agent)
    live = await read_files(sql, command.agent, agent.live)
    if place := await asyncio.to_thread(scanner.file_adding_to, command.files, live):
        raise _refusal(place)


async def screen_discard(transaction: Transaction, record: MessageDiscarded) -> MessageDiscarded:
    """The record of a discarded message, without its reason if that holds one of its agent's cases."""
    agent = await transaction.load(AGENT, agent_stream(record.agent))
    if not agent.registered:
        return record
    scanner = await _scanner_for(transaction.sql, agent)
    if await asyncio.to_thread(scanner.finds, record.reason):
        return record.model_copy(update={"reason": WITHHELD})
    return record


async def _scanner_for(sql: AsyncConnection, agent: Agent) -> Scanner:
    """A scanner for the suite in force, and for one that awaits approval."""
    suites = {agent.controls.suite}
    if agent.pending_controls:
        suites.add(agent.pending_controls.controls.suite)
    return await load_scanner(sql, suites)


async def _screen_proposal(sql: AsyncConnection, agent: Agent, command: SubmitProposal) -> Command:
    """Telling an author of a leak costs an attempt. With none to take, nothing is looked at or recorded."""
    proposal = command.proposal
    if proposal.controls:
        await _check_runner(sql, await _scanner_for(sql, agent), proposal.controls)
    best = await read_files(sql, command.agent, agent.best)
    if reason := closed_reason(agent):
        # A recorded version may resume its evidence, which takes no attempt.
        if await is_recorded(sql, command.agent, proposal.digest):
            wordless = proposal.model_copy(update={"summary": "", "ref": None, "commit": None})
            return replace(command, proposal=wordless)
        return RefuseProposal(command.agent, proposal, best, reason, costs_attempt=False)
    scanner = await _scanner_for(sql, agent)
    place = await asyncio.to_thread(scanner.file_adding_to, proposal.files, best)
    if place is None:
        field = await asyncio.to_thread(_field_with_case, scanner, proposal)
        place = f"its {field}" if field else None
    if place is None:
        return command
    reason = f"It was refused, since {place} holds a held-out case. That {TOOK_ATTEMPT}"
    return RefuseProposal(command.agent, proposal, best, reason, costs_attempt=True)


async def _screen_words(sql: AsyncConnection, agent: Agent, command: ReasonedCommand) -> Command:
    """A command that stops or takes back a change is never refused: it goes on without its reason."""
    if not _free_text(command):
        return command
    try:
        scanner = await _scanner_for(sql, agent)
        if field := await asyncio.to_thread(_field_with_case, scanner, command):
            raise _refusal(f"the {field}")
    except Invalid:
        if only_stops(command):
            return replace(command, reason=WITHHELD)
        raise
    return command


async def _screen_controls(sql: AsyncConnection, agent: Agent, command: ApplyControls) -> None:
    """Look at what is new in the controls. A new suite is also looked for in all that could still ship."""
    controls = command.controls
    events = apply_controls(agent, command)
    if not any(isinstance(event, AgentRegistered | ControlsProposed) for event in events):
        return
    scanner = await load_scanner(sql, [controls.suite])
    is_new_suite = controls.suite != agent.controls.suite
    if is_new_suite or controls.editable != agent.controls.editable:
        await _check_settings(scanner, [*controls.editable], "[[editable]]")
    if is_new_suite or controls.runner != agent.controls.runner:
        await _check_runner(sql, scanner, controls)
    if not agent.registered:
        await _check_files(scanner, encoded(command.files), "the harness")
    elif is_new_suite:
        for digest, name in _versions_in_play(agent).items():
            await _check_files(scanner, encoded(await read_files(sql, command.agent, digest)), name)


def _versions_in_play(agent: Agent) -> dict[str, str]:
    """Words for each version that is live or may go live, by digest."""
    proposals = [*agent.unreleased, *(queued for queued in agent.queue if isinstance(queued, Proposal))]
    return {
        **{proposal.digest: f"the proposal {proposal.id}" for proposal in proposals},
        **{emergency.digest: f"the emergency {change}" for change, emergency in agent.emergencies.items()},
        agent.best: "the best version",
        agent.live: "the live version",
    }


async def _check_runner(sql: AsyncConnection, scanner: Scanner, controls: Controls) -> None:
    runner = await asyncio.to_thread(
        Runner.model_validate_json, await read_document(sql, "runner", controls.runner)
    )
    await _check_settings(scanner, runner.config.model_dump(mode="json", exclude_defaults=True), "[runner]")
    await _check_files(scanner, {path: file.data for path, file in runner.code.items()}, "the runner's code")


async def _check_settings(scanner: Scanner, settings: JsonValue, name: str) -> None:
    if await asyncio.to_thread(scanner.finds, "\n".join(texts(settings))):
        raise _refusal(name)


async def _check_files(scanner: Scanner, files: Mapping[str, bytes], name: str) -> None:
    if place := await asyncio.to_thread(scanner.file_among, files):
        raise _refusal(f"{place} in {name}")


def _refusal(place: str) -> Invalid:
    return Invalid(
        f"Nothing was recorded, since {place} holds a held-out case. "
        "Take the case out of there, or out of the held-out suite."
    )


def _free_text(record: object) -> dict[str, str]:
    return {field: getattr(record, field) for field in FREE_TEXT if getattr(record, field, None)}


def _field_with_case(scanner: Scanner, record: object) -> str | None:
    return next((field for field, text in _free_text(record).items() if scanner.finds(text)), None)
