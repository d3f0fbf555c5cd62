"""Keeps held-out text out of all that the gate records, since the ledger and the proposer get its record.

Every command passes `screen` on its way to the log. A message names a file at most, and never a case.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from pydantic import JsonValue
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from terret.errors import Invalid, NotFound
from terret.events.gate import Controls
from terret_gate import tables
from terret_gate.agent import Agent, Command
from terret_gate.agent.controls import Apply
from terret_gate.agent.judgements import Drop, Rebase, Submit, TurnAway, closed_reason
from terret_gate.agent.releases import Decline, Freeze, RequestEmergency, RollBack
from terret_gate.agent.state import Proposal
from terret_gate.versions import files_of
from terret_trials.queue.repository import StoredSuite
from terret_trials.queue.tables import documents
from terret_trials.runners.snapshot import Runner
from terret_trials.suites.cases import texts
from terret_trials.suites.leaks import Detector

FREE_TEXT = ("summary", "reason", "ref", "commit")
WITHHELD = "The reason is withheld, since it may quote a held-out case."
SENTENCE = re.compile(r"[^\n.?!]*[\n.?!]?")

_detectors: LRUCache[str, Detector] = LRUCache(16)


class Scanner:
    """Looks for the cases of some suites. Its methods can take a while, so call them in a thread."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self._detectors = detectors

    def finds(self, text: str) -> bool:
        return self._finds("text", text.encode(errors="replace"))

    def file_among(self, files: Mapping[str, bytes]) -> str | None:
        """Words for the first file that holds a case."""
        if self.finds("\n".join(files)):
            return "the name of a file"
        return next((f"the file {path}" for path, data in files.items() if self._finds(path, data)), None)

    def file_adding_to(self, files: Mapping[str, str], base: Mapping[str, str]) -> str | None:
        """The same, but text that leaked into `base` earlier does not count again."""
        changed = {path: text for path, text in files.items() if base.get(path) != text}
        if not self.file_among(_encoded(changed)):
            return None
        leaked = [text for path, text in base.items() if self._finds(path, text.encode())]
        known = {sentence.strip() for text in leaked for sentence in SENTENCE.findall(text)}
        added = {
            path: "".join(sentence for sentence in SENTENCE.findall(text) if sentence.strip() not in known)
            for path, text in changed.items()
        }
        return self.file_among(_encoded(added))

    def _finds(self, path: str, data: bytes) -> bool:
        return any(detector.find(Path(path), data) for detector in self._detectors)


async def screen(sql: AsyncConnection, agent: Agent, command: Command) -> Command:
    """The command, or what takes its place where it holds held-out text. Raises where nothing can."""
    if isinstance(command, Apply):
        await _screen_controls(sql, agent, command)
    if not agent.registered:
        return command
    if isinstance(command, Submit):
        return await _screen_proposal(sql, agent, command)
    if isinstance(command, Rebase):
        scanner = await _scanner_for(sql, agent)
        best = await files_of(sql, command.agent, agent.best)
        if place := await asyncio.to_thread(scanner.file_adding_to, command.files, best):
            reason = f"Once it is applied to best, {place} holds a held-out case. That took an attempt."
            return Drop(command.agent, command.seen, reason, forfeits=True)
    if isinstance(command, RequestEmergency):
        scanner = await _scanner_for(sql, agent)
        live = await files_of(sql, command.agent, agent.live)
        if place := await asyncio.to_thread(scanner.file_adding_to, command.files, live):
            raise _refusal(place)
    if hasattr(command, "actor"):
        return await _screen_words(sql, agent, command)
    return command


def screened_alike(one: Agent, other: Agent) -> bool:
    """Whether a command that was screened for one state of an agent needs no screening for the other."""
    first, second = (
        (agent.controls, agent.amendment, agent.declined, _versions_in_play(agent), closed_reason(agent))
        for agent in (one, other)
    )
    return first == second and (one.best, one.live) == (other.best, other.live)


async def _scanner_for(sql: AsyncConnection, agent: Agent) -> Scanner:
    """A scanner for the suite in force, and for one that awaits approval."""
    suites = {agent.controls.suite}
    if agent.amendment:
        suites.add(agent.amendment.controls.suite)
    return Scanner([await _detector(sql, suite) for suite in suites])


async def _screen_proposal(sql: AsyncConnection, agent: Agent, command: Submit) -> Command:
    """Telling an author of a leak costs an attempt. With none to take, nothing is looked at or recorded."""
    proposal = command.proposal
    best = await files_of(sql, command.agent, agent.best)
    if reason := closed_reason(agent):
        recorded = select(tables.versions.c.digest).filter_by(agent=command.agent, digest=proposal.digest)
        if await sql.scalar(recorded):  # it may resume its evidence, which takes no attempt
            wordless = proposal.model_copy(update={"summary": "", "ref": None, "commit": None})
            return replace(command, proposal=wordless)
        return TurnAway(command.agent, proposal, best, reason, forfeits=False)
    scanner = await _scanner_for(sql, agent)
    place = await asyncio.to_thread(scanner.file_adding_to, proposal.files, best)
    if place is None and (field := await asyncio.to_thread(_field_with_case, scanner, proposal)):
        place = f"its {field}"
    if place is None:
        return command
    reason = f"It was refused, since {place} holds a held-out case. That took an attempt."
    return TurnAway(command.agent, proposal, best, reason, forfeits=True)


async def _screen_words(sql: AsyncConnection, agent: Agent, command: Command) -> Command:
    """A command that stops or takes back a change is never refused: it goes on without its reason."""
    if not _free_text(command):
        return command
    try:
        scanner = await _scanner_for(sql, agent)
        if field := await asyncio.to_thread(_field_with_case, scanner, command):
            raise _refusal(f"the {field}")
    except Invalid:
        if isinstance(command, RollBack | Decline) or (isinstance(command, Freeze) and command.frozen):
            return replace(command, reason=WITHHELD)
        raise
    return command


async def _screen_controls(sql: AsyncConnection, agent: Agent, command: Apply) -> None:
    """Look at what is new in the controls. A new suite is also looked for in all that could still ship."""
    controls = command.controls
    if not command.asks_for_controls(agent):
        return
    scanner = Scanner([await _detector(sql, controls.suite)])
    is_new_suite = controls.suite != agent.controls.suite
    if is_new_suite or controls.editable != agent.controls.editable:
        await _check_settings(scanner, [*controls.editable], "[[editable]]")
    if is_new_suite or controls.runner != agent.controls.runner:
        await _check_runner(sql, scanner, controls)
    if not agent.registered:
        await _check_files(scanner, _encoded(command.files), "the harness")
    elif is_new_suite:
        for digest, name in _versions_in_play(agent).items():
            await _check_files(scanner, _encoded(await files_of(sql, command.agent, digest)), name)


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
        Runner.model_validate_json, await _document(sql, "runner", controls.runner)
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


def _free_text(record: Any) -> dict[str, str]:
    return {field: text for field in FREE_TEXT if (text := getattr(record, field, None))}


def _field_with_case(scanner: Scanner, record: Any) -> str | None:
    return next((field for field, text in _free_text(record).items() if scanner.finds(text)), None)


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}


async def _detector(sql: AsyncConnection, suite: str) -> Detector:
    detector = _detectors.get(suite)
    if detector is None:
        body = await _document(sql, "suite", suite)
        detector = await asyncio.to_thread(lambda: Detector(StoredSuite(body).all))
        _detectors[suite] = detector
    return detector


async def _document(sql: AsyncConnection, kind: str, digest: str) -> bytes:
    body: bytes | None = await sql.scalar(select(documents.c.body).filter_by(kind=kind, digest=digest))
    if body is None:
        raise NotFound(f"The gate's database lacks the {kind} {digest[:12]}. `terret apply` stores it again.")
    return body
