"""Which version a submitted harness was made from."""

import asyncio
from collections import Counter

from terret import harness
from terret.errors import Refused
from terret_gate import queries
from terret_gate.gate import Gate
from terret_trials.surface import reapply


async def find_parent(gate: Gate, name: str, files: dict[str, str], stated: str | None) -> str:
    """A harness is judged whole, against best, unless that would bring back an edit that was rolled back."""
    agent = await gate.agent(name)
    if stated in ("best", "live"):
        return agent.best if stated == "best" else agent.live
    if stated:
        return await queries.find_version(gate, name, stated)
    undone = await queries.rolled_back(gate, name)
    if harness.digest(files) not in {digest for _, digest in undone}:  # or its author asks for just that
        best = await gate.files(name, agent.best)
        for parent, digest in undone:
            edit = await gate.files(name, parent), await gate.files(name, digest)
            if await _holds(files, *edit) and not await _holds(best, *edit):
                return digest
    return agent.best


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
