"""Which version a submitted harness was made from."""

import asyncio
from collections import Counter
from itertools import dropwhile
from typing import NamedTuple

from sqlalchemy import select

from terret import harness
from terret.api.gate.changes import Change
from terret.errors import Refused
from terret_gate import missing_edits, queries, tables
from terret_gate.agent import Agent
from terret_gate.gate import Gate
from terret_trials.surface.merge import reapply

LATEST_STEPS = 50
PATHS_LISTED = 5


class Step(NamedTuple):
    """A release, or an accepted proposal that is not yet released, on the way to best."""

    before: str
    after: str
    is_released: bool
    is_own: bool
    """The author who now proposes made it by hand."""


async def find_parent(
    gate: Gate, name: str, files: dict[str, str], stated: str | None, author: str | None = None
) -> str:
    """The stated version, or else best, against which the harness is then judged whole.

    A harness that holds a rolled-back edit has that version as its parent, so that the edit does not return.
    One that is behind best is refused. With no `author`, every edit that was made by hand counts as theirs.
    """
    agent = await gate.agent(name)
    if stated in ("best", "live"):
        return agent.best if stated == "best" else agent.live
    if stated:
        return await queries.find_version(gate, name, stated)
    best = await gate.files(name, agent.best)
    undone = await queries.rolled_back(gate, name)
    if harness.digest(files) not in {digest for _, digest in undone}:  # or its author asks for just that
        for parent, digest in undone:
            edit = await gate.files(name, parent), await gate.files(name, digest)
            if await _holds(files, *edit) and not await _holds(best, *edit):
                return digest
    await _refuse_if_behind(gate, name, await _steps(gate, name, agent, author), best, files)
    return agent.best


async def _refuse_if_behind(
    gate: Gate, name: str, steps: list[Step], best: dict[str, str], files: dict[str, str]
) -> None:
    """Authors may rework or undo their own latest edits until those are released, and reword them after."""
    since_others = list(dropwhile(lambda step: step.is_own, steps))
    since_settled = list(dropwhile(lambda step: step.is_own and not step.is_released, steps))
    for earlier, by_words in ((since_others, True), (since_settled, False)):
        if paths := await _lacking(gate, name, earlier, best, files, by_words):
            parent = await _nearest(gate, name, [step.before for step in earlier], files)
            raise Refused(_behind(paths, harness.digest(best), parent, is_live=earlier[0].is_released))


async def _lacking(
    gate: Gate, name: str, steps: list[Step], best: dict[str, str], files: dict[str, str], by_words: bool
) -> list[str]:
    """The files that lack an edit of these steps, looking back as far as the newest that the harness has."""
    if not steps:
        return []
    after = await gate.files(name, steps[0].after)
    for step in steps:
        before = await gate.files(name, step.before)
        found = await asyncio.to_thread(missing_edits.compare, before, after, best, files, by_words=by_words)
        if found.lacking:
            return found.lacking
        if found.has_any and step.is_released:
            break
    return []


async def _nearest(gate: Gate, name: str, digests: list[str], files: dict[str, str]) -> str:
    distances = {}
    for digest in digests:
        version = await gate.files(name, digest)
        distances[digest] = await asyncio.to_thread(missing_edits.distance, version, files)
    return min(distances, key=distances.__getitem__)


def _behind(paths: list[str], best: str, parent: str, *, is_live: bool) -> str:
    listed = ", ".join(paths[:PATHS_LISTED])
    if len(paths) > PATHS_LISTED:
        listed += f" and {len(paths) - PATHS_LISTED:,} more"
    standing = "released" if is_live else "accepted"
    pull = "Or set your edits aside and run `terret pull --force`"
    if not is_live:
        pull += " once that version is released"
    return (
        f"This folder is behind, so nothing was submitted. It lacks {standing} edits in {listed} that the "
        f"best version, {best[:12]}, has, and it seems to be made from {parent[:12]}. "
        f"Propose it with `--parent {parent[:12]}` to have only your edits applied to best. {pull}. "
        "If you mean to undo those edits, propose it with `--parent best`."
    )


async def _steps(gate: Gate, name: str, agent: Agent, author: str | None) -> list[Step]:
    """The latest steps that led to best, newest first."""
    unreleased = [(one.parent, one.digest, False, (one.id,)) for one in reversed(agent.unreleased)]
    released = [
        (release.before.digest, release.digest, True, release.changes)
        for release in agent.release.history()
        if release.before
    ]
    steps = []
    async with gate.database.read() as sql:
        for before, after, is_released, ids in [*unreleased, *released][:LATEST_STEPS]:
            query = select(tables.changes.c.body).filter_by(agent=name).where(tables.changes.c.id.in_(ids))
            changes = [Change.model_validate_json(body) for body in await sql.scalars(query)]
            is_own = all(_is_by_hand_of(change, author) for change in changes)
            steps.append(Step(before, after, is_released, is_own))
    return steps


def _is_by_hand_of(change: Change, author: str | None) -> bool:
    return change.campaign is None and author in (None, *(actor.name for actor in change.authors))


async def _holds(files: dict[str, str], old: dict[str, str], new: dict[str, str]) -> bool:
    """Whether the edit from `old` to `new` is already in these files."""
    added = _lines(new) - _lines(old)
    if added and added <= _lines(files) - _lines(old):
        return True
    try:
        return await asyncio.to_thread(reapply, old, new, files) == files
    except Refused:
        return False


def _lines(files: dict[str, str]) -> Counter[tuple[str, str]]:
    return Counter((path, line) for path, text in files.items() for line in text.splitlines() if line.strip())
