"""Every replica's task: keeps its view of the log fresh while nobody asks."""

from terret_ledger.application import LedgerService
from terret_runtime.tasks import run_every

PAUSE_S = 0.05


async def follow_log(service: LedgerService) -> None:
    """Fold each new entry, and save a copy of each live version."""

    async def follow_once() -> None:
        head = await service.chain.refresh()
        await service.live.save_copies()
        await service.wait_for_append(head)

    await run_every(PAUSE_S, follow_once)
