"""All four services in the test's process, with no workers: a proposal waits until it is declined."""

from dataclasses import dataclass

from terret.services import SERVICES
from terret_runtime.service import find_service
from tests.gate.support import EDITABLE, SimulatedAgent, cases, version
from tests.support.world import Node


@dataclass
class Deployment:
    runner_url: str
    proposer: Node
    gate: Node
    ledger: Node
    preferences: Node

    @classmethod
    async def start(cls, world, **settings):
        nodes = {name: await world.start(find_service(name), **settings) for name in SERVICES}
        runner = await SimulatedAgent().start()
        nodes["gate"].exits.callback(runner.stop)
        return cls(runner.url, **nodes)

    @property
    def nodes(self):
        return [getattr(self, name) for name in SERVICES]

    def project(self, **policy):
        runner = {"config": {"url": self.runner_url, "scorer": "runner", "deterministic": True}}
        suite = {"cases": cases(), "dev_fingerprints": []}
        return {"files": version(), "editable": EDITABLE, "runner": runner, "policy": policy, **suite}

    async def register(self, agent, operator="operator", author="ann"):
        """Register the agent, and give the id of a proposal for it."""
        path = f"/v1/agents/{agent}"
        (await self.gate.http(operator).put(path, json=self.project())).raise_for_status()
        proposed = await self.gate.http(author).post(f"{path}/proposals", json={"files": version(0.9)})
        return proposed.raise_for_status().json()["id"]

    async def entries(self, **filters):
        answer = await self.ledger.http("auditor").get("/v1/entries", params={"limit": 1000, **filters})
        return answer.raise_for_status().json()["entries"]
