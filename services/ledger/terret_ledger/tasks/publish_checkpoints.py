"""The leader's task: notices a restored database, and has each new head signed and cosigned."""

from terret_ledger.application import LedgerService
from terret_ledger.chain.head import Head
from terret_runtime.tasks import run_every

PAUSE_S = 0.2
RETRY_WITNESS_S = 1
IDLE_S = 60


async def publish_checkpoints(service: LedgerService) -> None:
    """Publish a checkpoint whenever the log has grown, and soon again while the witness has not cosigned."""
    service.require_restore_check()
    published: Head | None = None

    async def publish_next() -> None:
        nonlocal published
        if published is not None:
            is_settled = service.signer.is_cosigned(published) or not published.size
            await service.wait_for_append(published, IDLE_S if is_settled else RETRY_WITNESS_S)
        head = await service.chain.refresh()
        if not service.chain.alarm and service.may_be_restored(head):
            await service.check_for_restore()
        signed = await service.signer.publish(always_ask_witness=True)
        published = signed.head

    await run_every(PAUSE_S, publish_next)
