from functools import partial
from pathlib import Path

from terret_ledger import gate_history, pages
from terret_ledger.api import history, live, proofs, report, upkeep
from terret_ledger.handlers import recorder
from terret_ledger.ledger import Ledger
from terret_ledger.settings import LedgerSettings
from terret_runtime.messaging.topology import FEEDS
from terret_runtime.service import Runtime, Service, Wiring


async def wire(runtime: Runtime, settings: LedgerSettings) -> Wiring:
    ledger = Ledger(runtime, settings)
    record = recorder(ledger.chain, ledger.writer)
    return Wiring(
        routers=[topic.router(ledger) for topic in (live, history, proofs, report, upkeep, pages)],
        handlers={feed.owner: record for feed in FEEDS if feed.reader == "ledger"},
        leader_tasks=[ledger.lead],
        replica_tasks=[ledger.follow, ledger.patrol, partial(gate_history.serve, runtime.bus, ledger.chain)],
        checks=[ledger.problems],
        rebuild=ledger.chain.rebuild,
    )


SERVICE = Service("ledger", LedgerSettings, Path(__file__).parent / "migrations", wire)
