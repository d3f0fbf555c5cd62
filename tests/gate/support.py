"""A gate with its workers, and a simulated agent behind a URL that the test can watch and upset."""

import asyncio
import json
import random
import re
import tomllib
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from terret import harness
from terret.errors import from_response
from terret.ledger.history import Reply
from terret_gate.service import SERVICE
from terret_runtime.messaging.topology import HISTORY
from terret_runtime.tasks import in_background
from terret_trials.queue.worker import work

AGENT = "/v1/agents/support"
EDITABLE = [{"file": "settings.toml", "key": "skill"}]
SECRET = "zebra"
"""In every held-out input."""


def version(skill=0.25, note="", **settings):
    """A harness whose agent passes this share of the cases."""
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in {"skill": skill, **settings}.items())
    return {"settings.toml": lines, "prompt.md": f"Answer {{question}}.\n{note}"}


def digest(*arguments, **settings):
    return harness.digest(version(*arguments, **settings))


def cases(count=12):
    return [
        {"id": str(n), "input": f"{SECRET} {n} of {count}", "slices": ["fresh"] * (n % 4 == 0)}
        for n in range(count)
    ]


class SimulatedAgent:
    """Passes the first cases or, if noisy, any case by chance. `twist` may change or hold back an answer."""

    def __init__(self):
        self.asked, self.noisy, self.twist, self._tasks = [], False, None, set()

    async def answer(self, request):
        self.asked.append(key := (request["harness"]["digest"], request["case"]["id"], request["trial"]))
        settings = tomllib.loads(request["harness"]["files"]["settings.toml"])
        _, number, _, count = request["case"]["input"].split()
        luck = random.Random(str(key)).random() if self.noisy else (int(number) + 0.5) / int(count)
        passed = luck < settings["skill"] and not (settings.get("stale") and int(number) % 4 == 0)
        answer = {"output": SECRET, "passed": passed, "cost_usd": settings.get("cost", 0)}
        return await self.twist(request, settings, answer) if self.twist else answer

    async def start(self, port=0):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", port)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        return self

    def stop(self):
        self._server.close()
        for task in self._tasks:
            task.cancel()

    async def respond(self, head, body):
        return 200, json.dumps(await self.answer(json.loads(body))).encode()

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                length = int(re.search(r"(?i)content-length: (\d+)", head)[1])
                status, body = await self.respond(head, await reader.readexactly(length))
                writer.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))
        writer.close()


async def start_agreeing_ledger(world):
    """A gate that starts again waits for the ledger. This one has no events to give back."""

    async def answer(request):
        return msgspec.msgpack.encode(Reply())

    ledger = await world.stand_in("ledger")
    await ledger.exits.enter_async_context(
        in_background([partial(ledger.runtime.bus.answer, HISTORY.subject, answer)])
    )


class GateClient:
    """The gate as people use it. A token is its holder's name."""

    def __init__(self, world, agent):
        self.world = world
        self.agent = agent
        self.node = None

    async def start(self, workers=1, **settings):
        async def wire(runtime, settings):
            wiring = await SERVICE.wire(runtime, settings)
            return replace(wiring, replica_tasks=[*wiring.replica_tasks, *[partial(work, runtime)] * workers])

        if self.node and all(node.runtime.name != "ledger" for node in self.world.nodes):
            await start_agreeing_ledger(self.world)
        self.node = await self.world.start(replace(SERVICE, wire=wire), **settings)
        return self

    async def restart(self, **settings):
        await self.node.stop()
        await self.start(**settings)

    async def call(self, token, method, path="", body=None, **params):
        response = await self.node.http(token).request(method, AGENT + path, json=body, params=params)
        if response.is_error:
            raise from_response(response)
        return response.json()

    async def get(self, path="", token="reviewer", **params):
        return await self.call(token, "GET", path, **params)

    async def post(self, path, token="reviewer", **body):
        return await self.call(token, "POST", path, body)

    async def apply(self, files=None, suite=None, dev=(), runner=(), again=False, parts=(), **policy):
        config = {"url": self.agent.url, "scorer": "runner", "deterministic": not self.agent.noisy}
        config["concurrency"] = 1  # few jobs of many runs cost the tests least
        body = {
            "files": files or version(),
            "editable": EDITABLE,
            "cases": suite or cases(),
            "dev_fingerprints": list(dev),
            "runner": {"config": config | dict(runner)},
            "policy": policy,
        }
        return await self.call("operator", "PUT", body=body | dict(parts), again=again)

    async def amend(self, **controls):
        await self.approve(await self.apply(**controls))

    async def submit(self, files, token="author", **body):
        return await self.post("/proposals", token, files=files, **body)

    async def decided(self, change):
        change = await self.get(f"/changes/{change['id']}", wait=60)
        assert change["state"] not in ("queued", "judging")
        return change

    async def propose(self, files, token="author", **body):
        return await self.decided(await self.submit(files, token, **body))

    async def approve(self, change, token="reviewer"):
        return await self.post(f"/changes/{change.get('id') or change['change']}/approve", token)

    async def decline(self, change, token="reviewer"):
        return await self.post(f"/changes/{change.get('id') or change['change']}/decline", token)

    async def release(self, files, **body):
        return await self.approve(await self.propose(files, **body))

    async def state(self, change):
        return (await self.get(f"/changes/{change.get('id') or change['change']}"))["state"]

    async def pointers(self):
        status = await self.get()
        return status["live"], status["best"]

    async def allowance(self):
        return (await self.get())["allowance"]

    async def logged(self):
        return len(await self.node.runtime.log.read("agent/support"))
