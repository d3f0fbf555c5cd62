"""Judges a running canary on its stored scores."""

import asyncio

from terret.api.gate.verdicts import CanaryVerdict
from terret.model import now
from terret_gate.domain import CANARY_SCORES, canary_stream
from terret_gate.domain.canary_scores import arrivals
from terret_gate.domain.state import Canary
from terret_gate.statistics.canary import judge_canary
from terret_gate.store import GateStore


async def weigh_canary(store: GateStore, name: str, canary: Canary, live: str) -> CanaryVerdict:
    """What the canary's scores show so far."""
    observations = await store.log.load(CANARY_SCORES, canary_stream(name, canary.change))
    age_s = (now() - observations[0].at).total_seconds() if observations else 0

    def judge() -> CanaryVerdict:
        return judge_canary(arrivals(observations, canary.digest, live), canary.policy, age_s)

    return await asyncio.to_thread(judge)
