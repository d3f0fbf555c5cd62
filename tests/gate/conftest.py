import gc

import pytest

from tests.gate.support import GateClient, SimulatedAgent


@pytest.fixture(autouse=True, scope="module")
def _few_collections():
    """Each test builds a whole service, and the collector would walk every library again meanwhile."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*before)


@pytest.fixture
async def agent():
    yield (simulated := await SimulatedAgent().start())
    simulated.stop()


@pytest.fixture
async def gate(agent, sqlite_world):
    return await GateClient(sqlite_world, agent).start(longest_crashing_s=0.1)
