"""The real service as its own process, beside a bare NATS loop and an empty FastAPI route."""

import asyncio
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import nats
import psutil

from terret import feedback
from terret_runtime.messaging.bus import connect
from terret_runtime.principals import TOKENS as TOKEN_LIST
from tests.benchmarks.preferences.people import CORRECTIONS, EDITS, POINT, REMARKS, TASKS
from tests.support.servers import Nats, free_port, is_listening, wait_for
from tests.support.world import TOKENS

ROUND = 20_000
HEADERS = "Host: x\r\nAuthorization: Bearer agent\r\n"
EMPTY = """
import sys, uvicorn, fastapi
app = fastapi.FastAPI()
@app.get("/")
async def empty():
    return {}
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", timeout_keep_alive=600)
"""


def traffic(chance, users):
    """Half remarks, a fifth corrections, and edits, outcomes and statements. No text repeats."""
    for user in users:
        about = {"agent": "support", "user": f"user-{user}", "task": chance.choice(list(TASKS))}
        about["task_id"], draw = f"task-{chance.getrandbits(48)}", chance.random()
        tail = f" Ticket {chance.getrandbits(24)}."
        if draw < 0.7:
            words = REMARKS if draw < 0.5 else chance.choice(list(CORRECTIONS.values()))
            data = feedback.Message(**about, text=chance.choice(words) + tail, role="user")
        elif draw < 0.8:
            before, after = chance.choice([*EDITS.values(), (POINT, POINT)])
            data = feedback.Edit(**about, before=before + tail, after=after + tail)
        elif draw < 0.98:
            data = feedback.Outcome(**about, score=chance.random())
        else:
            data = feedback.Message(**about, text="From now on, never use emoji." + tail, role="user")
        yield feedback.encode(feedback.new_event(data))


def settling(users):
    """Gives every user a stated preference, and every fifth an inferred one on trial."""
    for user in range(users):
        about = {"agent": "support", "user": f"user-{user}", "task": "email", "role": "user"}
        for text in ["Always keep emails short."] + ["Too formal."] * 3 * (user % 5 == 0):
            yield feedback.encode(feedback.new_event(feedback.Message(**about, text=text)))


@contextmanager
def process(command, port, **variables):
    child = subprocess.Popen([sys.executable, *command], env=os.environ | variables)
    try:
        wait_for(lambda: is_listening(port), 120)
        yield psutil.Process(child.pid)
    finally:
        child.kill()
        child.wait()


def service(folder, server, port, database):
    settings = {
        "DATABASE_URL": database or f"sqlite:///{folder}/preferences.db",
        "DATA_DIR": str(folder),
        "NATS_URL": server.url,
        "NATS_PASSWORD": server.passwords["preferences"],
        "SECRET": "s" * 32,
        "TOKENS": TOKEN_LIST.dump_json(TOKENS).decode(),
        "PORT": str(port),
        "RATE_PER_S": "1000000",
    }
    variables = {f"TERRET_{name}": value for name, value in settings.items()}
    return process(["-m", "terret_cli", "serve", "preferences"], port, **variables)


def cpu(child):
    return sum(child.cpu_times()[:2])


async def load(server, payloads):
    client = await nats.connect(server.url, user="agent-support", password=server.passwords["agent-support"])
    for number, payload in enumerate(payloads, 1):
        if number % 1_000 and number < len(payloads):
            await client.publish("terret.feedback.support", payload)
        else:
            await client.jetstream().publish("terret.feedback.support", payload, timeout=60)
    await client.close()


async def bare(server, payloads):
    """Seconds and CPU seconds to pull 256 at a time and acknowledge each."""
    await load(server, payloads)
    async with connect(server.url, "preferences", server.passwords["preferences"]) as client:
        puller, left = await client.jetstream().pull_subscribe_bind("preferences", "FEEDBACK"), len(payloads)
        began, spent = time.perf_counter(), time.process_time()
        while left:
            for message in await puller.fetch(min(256, left)):
                await message.ack()
                left -= 1
        await client.flush()
        return time.perf_counter() - began, time.process_time() - spent


async def stored(server, child, payloads):
    """The same, until the service has committed and purged them. It is paused while they are published."""
    child.send_signal(signal.SIGSTOP)
    await load(server, payloads)
    async with connect(server.url, "preferences", server.passwords["preferences"]) as client:
        began, spent = time.perf_counter(), cpu(child)
        child.send_signal(signal.SIGCONT)
        async with asyncio.timeout(600):
            while (await client.jetstream().stream_info("FEEDBACK")).state.messages:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return time.perf_counter() - began, cpu(child) - spent


class Connection:
    """The least that speaks HTTP, so that the client's own time hides no difference."""

    def __init__(self, streams):
        self.reader, self.writer = streams

    async def ask(self, path, method="GET", body=b""):
        head = f"{method} {path} HTTP/1.1\r\n{HEADERS}Content-Length: {len(body)}"
        began = time.perf_counter()
        self.writer.write(head.encode() + b"\r\n\r\n" + body)
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head)
        self.body = await self.reader.readexactly(int(length[1]) if length else 0)
        assert head.startswith(b"HTTP/1.1 20"), self.body
        return time.perf_counter() - began


async def latencies(port, empty_port, users, chance, requests):
    ours, empty = [
        Connection(await asyncio.open_connection("127.0.0.1", each)) for each in (port, empty_port)
    ]
    times = {}
    for name, query in [("context", ""), ("context with task_id", "&task_id={}")]:
        pairs = []
        for number in range(requests):
            user = f"user-{chance.randrange(users)}"
            path = f"/preferences/v1/agents/support/users/{user}/context?task=email{query.format(number)}"
            pairs.append((await ours.ask(path), await empty.ask("/")))
            assert json.loads(ours.body)["instructions"]
        times[name] = [statistics.quantiles(side, n=100) for side in zip(*pairs[200:], strict=True)]
    return times


async def report(folder, users, rounds, database=None):
    size = min(ROUND, users)
    chance, port, empty_port = random.Random(1), free_port(), free_port()
    async with Nats(folder / "nats") as server, Nats(folder / "bare") as other:
        with service(folder, server, port, database) as child:
            everyone = list(settling(users))
            for start in range(0, len(everyone), ROUND):
                await stored(server, child, everyone[start : start + ROUND])
            pairs = []
            for _ in range(rounds):
                payloads = list(traffic(chance, chance.choices(range(users), k=size)))
                pairs.append((await stored(server, child, payloads), await bare(other, payloads)))
            for index, clock in enumerate(("wall clock", "CPU time")):
                ours, theirs = (
                    size / statistics.median(pair[index] for pair in side)
                    for side in zip(*pairs, strict=True)
                )
                yield f"Intake, {clock}: {ours:,.0f}/s; bare {theirs:,.0f}/s; ratio {ours / theirs:.2f}."

            http = Connection(await asyncio.open_connection("127.0.0.1", port))
            for size, count in [(500, 5), (1, 100)]:
                bodies = [
                    b"[%b]" % b",".join(traffic(chance, chance.choices(range(users), k=size)))
                    for _ in range(count)
                ]
                seconds = sum([await http.ask("/preferences/v1/feedback", "POST", body) for body in bodies])
                yield f"Intake by one HTTP client, {size} to a request: {size * count / seconds:,.0f}/s."

            with process(["-c", EMPTY, str(empty_port)], empty_port):
                times = await latencies(port, empty_port, users, chance, min(5_000, users // 5))
            for name, (ours, empty) in times.items():
                figures = (
                    f"p{n + 1} {ours[n] * 1e3:.2f} ms (empty {empty[n] * 1e3:.2f}, {ours[n] / empty[n]:.1f}×)"
                    for n in (49, 98)
                )
                yield f"{name}: {', '.join(figures)}."
            yield f"Resident memory with {users:,} users: {child.memory_info().rss / 2**20:.0f} MB."
            if not database:
                yield f"SQLite file: {(folder / 'preferences.db').stat().st_size / 2**20:.0f} MB."
            seconds = await http.ask("/preferences/v1/agents/support/users/user-0", "DELETE")
            yield f"Erasing one user: {seconds:.2f} s."
