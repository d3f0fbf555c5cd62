"""Follows the folder that holds the miner's harness."""

from terret_preferences.miner.settings import LiveMiner
from terret_runtime.tasks import run_every

RELOAD_S = 2


async def reload_miner(miner: LiveMiner) -> None:
    """Read the miner's settings again every few seconds."""

    async def reload() -> None:
        miner.refresh()

    await run_every(RELOAD_S, reload)
