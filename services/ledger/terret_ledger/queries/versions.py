"""Finds agents and their versions, and compares them."""

import asyncio

from terret import harness
from terret.api.ledger import LivePeriod, VersionDiff
from terret.errors import NotFound
from terret_ledger.chain.view import Chain
from terret_ledger.domain.state import Agent


def agent_names(chain: Chain) -> list[str]:
    """The registered agents, sorted."""
    return sorted(chain.state.agents)


async def timeline(chain: Chain, agent: str) -> list[LivePeriod]:
    """What was served, from when."""
    known = await find_agent(chain, agent)
    return [
        LivePeriod(
            since=serving.since,
            entry=serving.entry,
            digest=serving.digest,
            canary=serving.canary.digest if serving.canary else None,
        )
        for serving in known.timeline
    ]


async def compare(chain: Chain, agent: str, old_prefix: str, new_prefix: str) -> VersionDiff:
    """The diff of any two recorded versions, each named by the start of its digest."""
    known = await find_agent(chain, agent)
    old = _complete_digest(known, old_prefix)
    new = _complete_digest(known, new_prefix)
    return VersionDiff(old=old, new=new, diff=await diff_versions(chain, agent, old, new), changes=[])


async def diff_versions(chain: Chain, agent: str, old: str, new: str) -> str | None:
    """The diff between two digests, or None if the files of either are unknown or erased."""
    async with chain.database.read() as sql:
        before = await chain.files(sql, agent, old)
        after = await chain.files(sql, agent, new)
    return await asyncio.to_thread(harness.diff, before, after) if before and after else None


async def find_agent(chain: Chain, agent: str) -> Agent:
    """A registered agent. A broken chain gives none."""
    await chain.refresh()
    if chain.alarm:
        raise chain.alarm
    if agent not in chain.state.agents:
        raise NotFound(f"The ledger knows no agent {agent}.")
    return chain.state.agents[agent]


def _complete_digest(agent: Agent, prefix: str) -> str:
    digests = [digest for digest in agent.versions if digest.startswith(prefix)]
    if len(digests) != 1:
        raise NotFound(f"{len(digests)} recorded versions have a digest that begins with {prefix!r}.")
    return digests[0]
