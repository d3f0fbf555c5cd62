import pytest

from terret_ledger.chain import checkpoints
from terret_runtime.messaging import consumer
from tests.ledger.story import Stage


@pytest.fixture(autouse=True)
def quick_refills(monkeypatch):
    monkeypatch.setattr(consumer, "SHORTEST_SILENCE_S", 0.3)
    monkeypatch.setattr(consumer, "LONGEST_SILENCE_S", 0.3)
    monkeypatch.setattr(checkpoints, "WITNESS_TIMEOUTS_S", (0.1, 0.2, 0.4))


@pytest.fixture
async def stage(world):
    """On SQLite, and again on PostgreSQL."""
    async with Stage(world) as stage:
        yield stage


@pytest.fixture
async def sqlite_stage(sqlite_world):
    async with Stage(sqlite_world) as stage:
        yield stage
