"""Which version a submitted harness was made from."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from sqlalchemy import select

from terret import harness
from terret.api.gate.changes import Change
from terret.errors import Invalid, Refused
from terret_gate import tables
from terret_gate.domain import missing_edits
from terret_gate.domain.state import Agent
from terret_gate.store import GateStore
from terret_trials.surface.merge import reapply

LATEST_STEPS = 50
LATEST_ROLLED_BACK = 50
PATHS_LISTED = 5


class HistoryStep(NamedTuple):
    """A release, or an accepted proposal that is not yet released, on the way to best."""

    before: str
    after: str
    is_released: bool
    is_own: bool
    """The author who now proposes made it by hand."""


async def find_parent(
    store: GateStore, name: str, agent: Agent, files: dict[str, str], stated: str | None, author: str
) -> str:
    """The harness's parent: the stated version, or else best, against which it is then judged whole.

    A harness that holds a rolled-back edit has that version as its parent, so that the edit does not return.
    One that is behind best is refused.
    """
    if stated in ("best", "live"):
        return agent.best if stated == "best" else agent.live
    if stated:
        return await _find_version(store, name, stated)
    best = await store.files(name, agent.best)
    if rolled_back := await _rolled_back_parent(store, name, best, files):
        return rolled_back
    await _refuse_if_behind(store, name, await _steps(store, name, agent, author), best, files)
    return agent.best


async def released_edits_lacking(store: GateStore, name: str, agent: Agent, digest: str) -> list[str]:
    """The files in which a version lacks an edit that the live one has."""
    releases = agent.history()[: LATEST_STEPS + 1]
    steps = [
        HistoryStep(previous.digest, release.digest, is_released=True, is_own=False)
        for release, previous in pairwise(releases)
    ]
    live = await store.files(name, agent.live)
    return await _lacking(store, name, steps, live, await store.files(name, digest), by_words=True)


async def _find_version(store: GateStore, name: str, start: str) -> str:
    versions = tables.versions
    query = select(versions.c.digest).where(versions.c.agent == name, versions.c.digest.startswith(start))
    async with store.database.read() as sql:
        found: list[str] = list(await sql.scalars(query.limit(2)))
    if len(found) != 1:
        raise Invalid(f"{start} names {'more than one' if found else 'no'} version of {name}.")
    return found[0]


async def _rolled_back_parent(
    store: GateStore, name: str, best: dict[str, str], files: dict[str, str]
) -> str | None:
    """The latest rolled-back version whose edit the harness still holds."""
    query = select(tables.changes.c.body).filter_by(agent=name, state="rolled back")
    async with store.database.read() as sql:
        bodies = await sql.scalars(query.order_by(tables.changes.c.position.desc()).limit(LATEST_ROLLED_BACK))
    undone = [Change.model_validate_json(body) for body in bodies]
    if harness.digest(files) in {change.digest for change in undone}:
        return None  # its author asks for just that version again
    for change in undone:
        if not change.parent or not change.digest:
            continue
        old = await store.files(name, change.parent)
        new = await store.files(name, change.digest)
        if await _holds(files, old, new) and not await _holds(best, old, new):
            return change.digest
    return None


async def _refuse_if_behind(
    store: GateStore, name: str, steps: list[HistoryStep], best: dict[str, str], files: dict[str, str]
) -> None:
    """Authors may rework or undo their own latest edits until those are released, and reword them after."""
    since_others = list(dropwhile(lambda step: step.is_own, steps))
    since_settled = list(dropwhile(lambda step: step.is_own and not step.is_released, steps))
    for earlier, by_words in ((since_others, True), (since_settled, False)):
        if paths := await _lacking(store, name, earlier, best, files, by_words):
            parent = await _nearest(store, name, [step.before for step in earlier], files)
            raise Refused(
                _behind_message(paths, harness.digest(best), parent, is_live=earlier[0].is_released)
            )


async def _lacking(
    store: GateStore,
    name: str,
    steps: list[HistoryStep],
    best: dict[str, str],
    files: dict[str, str],
    by_words: bool,
) -> list[str]:
    """The files that lack an edit of these steps, looking back as far as the newest that the harness has."""
    if not steps:
        return []
    after = await store.files(name, steps[0].after)
    for step in steps:
        before = await store.files(name, step.before)
        found = await asyncio.to_thread(missing_edits.compare, before, after, best, files, by_words=by_words)
        if found.lacking:
            return found.lacking
        if found.has_any and step.is_released:
            break
    return []


async def _nearest(store: GateStore, name: str, digests: list[str], files: dict[str, str]) -> str:
    distances = {}
    for digest in digests:
        version = await store.files(name, digest)
        distances[digest] = await asyncio.to_thread(missing_edits.distance, version, files)
    return min(distances, key=distances.__getitem__)


def _behind_message(paths: list[str], best: str, parent: str, *, is_live: bool) -> str:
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


async def _steps(store: GateStore, name: str, agent: Agent, author: str) -> list[HistoryStep]:
    """The latest steps that led to best, newest first."""
    steps = []
    for proposal in reversed(agent.unreleased[-LATEST_STEPS:]):
        is_own = await _are_own(store, name, [proposal.id], author)
        steps.append(HistoryStep(proposal.parent, proposal.digest, is_released=False, is_own=is_own))
    releases = agent.history()[: LATEST_STEPS - len(steps) + 1]
    for release, previous in pairwise(releases):
        is_own = await _are_own(store, name, release.changes, author)
        steps.append(HistoryStep(previous.digest, release.digest, is_released=True, is_own=is_own))
    return steps


async def _are_own(store: GateStore, name: str, ids: Sequence[str], author: str) -> bool:
    query = select(tables.changes.c.body).filter_by(agent=name).where(tables.changes.c.id.in_(ids))
    async with store.database.read() as sql:
        bodies = await sql.scalars(query)
    return all(_is_by_hand_of(Change.model_validate_json(body), author) for body in bodies)


def _is_by_hand_of(change: Change, author: str) -> bool:
    return change.campaign is None and any(actor.name == author for actor in change.authors)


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
