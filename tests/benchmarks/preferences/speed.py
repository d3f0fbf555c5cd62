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
from urllib.parse import urlencode

import nats
import psutil

from terret import feedback
from terret.api.preferences import query_ends
from terret_preferences.identity import Identity
from terret_preferences.service import SERVICE
from terret_preferences.settings import PreferencesSettings
from terret_runtime.host import connected
from terret_runtime.messaging.bus import connect
from terret_runtime.migrations import migrate
from terret_runtime.principals import TOKENS as TOKEN_LIST
from tests.benchmarks.preferences import population, ranking
from tests.benchmarks.preferences.people import CORRECTIONS, EDITS, POINT, REMARKS, TASKS
from tests.support.reference import REFERENCE
from tests.support.servers import Nats, free_port, is_listening, wait_for
from tests.support.world import TOKENS

ROUND = 5_000
WARM_UP = 200
USERS = "/preferences/v1/agents/support/users"
PROMPTS = REFERENCE / "data/chat/arena_hard_prompts.jsonl"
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


@contextmanager
def process(command, port, **variables):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}  # each request is logged
    child = subprocess.Popen([sys.executable, *command], env=os.environ | variables, **quiet)
    try:
        wait_for(lambda: is_listening(port), 120)
        yield psutil.Process(child.pid)
    finally:
        child.kill()
        child.wait()


def service_settings(folder, server, port, database):
    return {
        "database_url": database or f"sqlite:///{folder}/preferences.db",
        "data_dir": str(folder),
        "nats_url": server.url,
        "nats_password": server.passwords["preferences"],
        "secret": "s" * 32,
        "port": str(port),
        "rate_per_s": "1000000",
    }


async def populate(settings, users):
    async with connected("preferences", PreferencesSettings(**settings)) as runtime:
        await migrate(runtime.database, SERVICE.migrations)
        await population.fill(runtime.log, Identity(runtime.key("identity")), users)


def service(settings):
    variables = {f"TERRET_{name.upper()}": value for name, value in settings.items()}
    variables["TERRET_TOKENS"] = TOKEN_LIST.dump_json(TOKENS).decode()
    return process(["-m", "terret_cli", "serve", "preferences"], int(settings["port"]), **variables)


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


def plain_paths(users, chance, count, query=""):
    for number in range(count):
        user = chance.randrange(users)
        if user % population.TALKATIVE != 1:
            yield f"{USERS}/user-{user}/context?task=email{query.format(number)}"


def ranked_paths(users, chance, requests, count):
    """For users with forty preferences. No request repeats, so none is answered from a cache."""
    for number in range(count):
        user = chance.randrange(1, users, population.TALKATIVE)
        query = query_ends(f"{number}. {chance.choice(requests)}")
        yield f"{USERS}/user-{user}/context?{urlencode({'task': 'chat', 'query': query})}"


async def latencies(child, port, empty_port, users, chance):
    """A line for each way to ask for context, which is asked in turn with an empty route."""
    ours = Connection(await asyncio.open_connection("127.0.0.1", port))
    empty = Connection(await asyncio.open_connection("127.0.0.1", empty_port))
    requests = [request for _, request in ranking.tastes()]
    ways = {
        "context": plain_paths(users, chance, 5_000),
        "context with task_id": plain_paths(users, chance, 5_000, "&task_id={}"),
        "context with a short query": ranked_paths(users, chance, requests, 1_200),
    }
    if PROMPTS.exists():
        prompts = [json.loads(line)["text"] for line in PROMPTS.read_bytes().splitlines()]
        ways["context with an Arena-Hard prompt"] = ranked_paths(users, chance, prompts, 1_200)
    for name, paths in ways.items():
        pairs = []
        for path in paths:
            if len(pairs) == WARM_UP:
                spent = cpu(child)
            pairs.append((await ours.ask(path), await empty.ask("/")))
            assert json.loads(ours.body)["instructions"]
        cpu_ms = (cpu(child) - spent) / (len(pairs) - WARM_UP) * 1e3
        taken, bare = (statistics.quantiles(side, n=100) for side in zip(*pairs[WARM_UP:], strict=True))
        figures = (
            f"p{n + 1} {taken[n] * 1e3:.2f} ms (empty {bare[n] * 1e3:.2f}, {taken[n] / bare[n]:.1f}×)"
            for n in (49, 98)
        )
        yield f"{name}: {', '.join(figures)}; {cpu_ms:.2f} ms of CPU."


async def intake(server, other, child, port, users, rounds, chance):
    size = min(ROUND, users)
    pairs = []
    for _ in range(rounds):
        payloads = list(traffic(chance, chance.choices(range(users), k=size)))
        pairs.append((await stored(server, child, payloads), await bare(other, payloads)))
    for index, clock in enumerate(("wall clock", "CPU time")):
        ours, theirs = (
            size / statistics.median(pair[index] for pair in side) for side in zip(*pairs, strict=True)
        )
        yield f"Intake, {clock}: {ours:,.0f}/s; bare {theirs:,.0f}/s; ratio {ours / theirs:.2f}."
    http = Connection(await asyncio.open_connection("127.0.0.1", port))
    for size, count in [(500, 5), (1, 100)]:
        bodies = [
            b"[%b]" % b",".join(traffic(chance, chance.choices(range(users), k=size))) for _ in range(count)
        ]
        seconds = sum([await http.ask("/preferences/v1/feedback", "POST", body) for body in bodies])
        yield f"Intake by one HTTP client, {size} to a request: {size * count / seconds:,.0f}/s."


async def report(folder, users, rounds, database=None):
    chance, port, empty_port = random.Random(1), free_port(), free_port()
    async with Nats(folder / "nats") as server, Nats(folder / "bare") as other:
        settings = service_settings(folder, server, port, database)
        await populate(settings, users)
        with service(settings) as child:
            with process(["-c", EMPTY, str(empty_port)], empty_port):
                async for line in latencies(child, port, empty_port, users, chance):
                    yield line
            if rounds:
                async for line in intake(server, other, child, port, users, rounds, chance):
                    yield line
            yield f"Resident memory with {users:,} users: {child.memory_info().rss / 2**20:.0f} MB."
            if not database:
                yield f"SQLite file: {(folder / 'preferences.db').stat().st_size / 2**20:.0f} MB."
            http = Connection(await asyncio.open_connection("127.0.0.1", port))
            seconds = await http.ask(f"{USERS}/user-0", "DELETE")
            yield f"Erasing one user: {seconds:.2f} s."
