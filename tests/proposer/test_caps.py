"""A campaign's cap, held against the provider's own bill."""

import pytest

from tests.proposer.test_service import Scene
from tests.support.provider import Provider, Say
from tests.trials.gateway.conftest import CLIENT

LOOPS_ON_ONE_CASE = f"""{CLIENT}
def run(request):
    while request["case"]["input"] == 7:
        ask()
    return {{"output": ask()}}
"""


async def test_a_run_that_loops_ends_the_campaign_within_its_cap(sqlite_world, monkeypatch):
    with Provider(Say("wrong", output_tokens=100)) as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        scene = await Scene(sqlite_world).open(LOOPS_ON_ONE_CASE, env=["OPENAI_API_KEY"], budget_usd=0.3)
        await scene.begin()
        campaign = await scene.end()
    assert campaign["stopped"] == "budget"
    assert 0.25 < provider.bill_usd <= 0.3
    assert campaign["cost_usd"] == pytest.approx(provider.bill_usd)
