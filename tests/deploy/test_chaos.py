"""Campaigns, verdicts and feedback go on while a deployment's parts are killed and its leaders paused."""

import asyncio
import itertools
import json
import os
import random
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import httpx
import nats
import pytest

from terret import feedback
from terret.errors import Unavailable
from terret.services import SERVICES
from terret_cli import applying
from terret_cli.api import Api
from terret_cli.api.transport import Transport
from terret_cli.project import config as project
from terret_cli.project.parts import read_parts
from terret_runtime.messaging.accounts import provisioner
from terret_runtime.messaging.bus import connect
from terret_runtime.messaging.provision import provision
from terret_runtime.messaging.topology import FEEDS, JOBS
from terret_runtime.retry import keep_running
from tests.deploy.cluster import Cluster
from tests.support.servers import wait_for

KILLS = int(os.environ.get("CHAOS_KILLS", "10"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
USERS = 20
PATIENCE_S = 240
SESSION_TIMEOUT_S = 12
GAINS = (0.3, -0.25, 0.35, -0.2)
"""Good and bad edits in turn, so that a verdict which lands on its neighbour is a wrong one."""
ADDING_AGENT = """
import time

def run(request):
    time.sleep(0.02)
    files = request["harness"]["files"]
    return {"score": 0.3 + sum(float(text) for name, text in files.items() if name.startswith("gain"))}
"""


def start(cluster):
    asyncio.run(set_up_streams(cluster))
    for name in SERVICES:
        environment = cluster.credentials.environment(name) | {
            "TERRET_DATABASE_URL": cluster.database_url(name),
            "TERRET_NATS_URL": cluster.nats_url,
            "TERRET_NATS_CA": str(cluster.secrets / "ca.crt"),
            "TERRET_DATA_DIR": str(cluster.folder / name),
        }
        cluster.launch(name, ["terret", "serve", name], environment)
        if name == "gate":
            second = environment | {"TERRET_DATA_DIR": str(cluster.folder / "gate-2")}
            cluster.launch("gate-2", ["terret", "serve", name], second)
        if name in JOBS:
            cluster.launch(f"{name}-worker", ["terret", "worker", name], environment)
    cluster.await_replicas()


async def set_up_streams(cluster, wipe=False):
    ca = cluster.secrets / "ca.crt"
    for name in SERVICES:
        password = cluster.credentials.nats[provisioner(name)]
        doomed = {one.stream for one in [*FEEDS, *JOBS.values()] if wipe and one.owner == name}

        async def set_up(name=name, password=password, doomed=doomed):
            async with connect(cluster.nats_url, provisioner(name), password, ca) as client:
                for stream in await client.jetstream().streams_info() if doomed else []:
                    if stream.config.name in doomed:
                        await client.jetstream().delete_stream(stream.config.name)
            await provision(name, cluster.nats_url, password, 3, ca)

        await asyncio.wait_for(keep_running(set_up), PATIENCE_S)


def kill(cluster, chance):
    """Each part in turn, in a new order each round. The next falls before the last is ready again."""
    parts = [*cluster.processes, "postgres"]
    victims = itertools.chain.from_iterable(chance.sample(parts, len(parts)) for _ in itertools.count())
    disturbances = leader_disturbances()
    for number, victim in enumerate(itertools.islice(victims, KILLS)):
        time.sleep(chance.uniform(0.5, 3))
        part = cluster.postgres if victim == "postgres" else cluster.processes[victim]
        part.kill()
        time.sleep(chance.uniform(0, 0.5))
        part.start()
        if number == KILLS // 2:
            asyncio.run(set_up_streams(cluster, wipe=True))
        revive(cluster)
        if number % 3 == 0:
            disturb_leader(cluster, chance, next(disturbances))


def disturb_leader(cluster, chance, disturbance):
    service, how = disturbance
    leader = wait_for(lambda: revive(cluster) or cluster.leader(service), PATIENCE_S)
    if how == "end its session":
        cluster.end_session(leader.session)
        return
    with leader.process.paused():
        if how == "pause and end its session":
            cluster.end_session(leader.session)
            time.sleep(chance.uniform(2, 4))
        else:
            time.sleep(SESSION_TIMEOUT_S + 5)


def leader_disturbances():
    """The slowest comes last, so a short run never reaches it."""
    for other in itertools.cycle(name for name in SERVICES if name != "gate"):
        yield "gate", "pause and end its session"
        yield "gate", "end its session"
        yield other, "pause and end its session"
        yield from [("gate", "pause and end its session")] * 4
        yield "gate", "pause until its session times out"


def revive(cluster):
    for process in cluster.processes.values():
        process.revive()


def persist(attempt):
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return attempt()
        except (Unavailable, httpx.TransportError):
            assert time.monotonic() < deadline, "it stayed unavailable"
            time.sleep(0.3)


class JsonTransport(Transport):
    """The command line's transport, with plain JSON for bodies and replies."""

    def get(self, role, path, reply=Any, **params):
        return super().get(role, path, reply, **params)

    def post(self, role, path, body=None):
        return super().post(role, path, Any, body and json.dumps(body).encode())


def session(cluster, agent):
    urls = dict.fromkeys(SERVICES, cluster.ingress.url)
    return JsonTransport(urls, cluster.credentials.tokens, agent=agent)


def run_campaigns(cluster, calm):
    """One agent after another, each released with no approval. Returns their finished campaigns."""
    terminal, finished = cluster.terminal("project"), {}
    terminal.edit("terret.toml", "approvals = 1", "approvals = 0")
    parts = read_parts(project.load(terminal.folder), deployed=True)
    while not (calm.is_set() and finished) and len(finished) < KILLS:
        with closing(session(cluster, f"agent-{len(finished)}")) as mine:
            finished[mine.agent] = campaign(mine, parts)
    return finished


def campaign(mine, parts):
    campaigns = "/proposer/v1/agents/{agent}/campaigns"
    persist(lambda: applying.send_parts(Api(mine), parts, again=False))
    persist(
        lambda: mine.get("author", campaigns) or mine.post("author", campaigns, {"rounds": 2, "seed": SEED})
    )
    deadline = time.monotonic() + 3 * PATIENCE_S
    while not (latest := persist(lambda: mine.get("author", f"{campaigns}/latest")))["stopped"]:
        assert time.monotonic() < deadline, latest
        time.sleep(0.5)
    return latest


def queue_proposals(cluster, calm):
    """One agent after another, each with all of `GAINS` queued at once. Returns the decided changes."""
    terminal = cluster.terminal("queues")
    (terminal.folder / "agent.py").write_text(ADDING_AGENT)
    terminal.edit("terret.toml", '"contains"', '"runner"')
    terminal.edit("terret.toml", "protected = ", "# protected = ")
    files = {path.name: path.read_text() for path in (terminal.folder / "harness").iterdir()}
    parts = read_parts(project.load(terminal.folder), deployed=True)
    decided = []
    for number in range(10 * KILLS):
        with closing(session(cluster, f"queue-{number}")) as mine:
            decided += judge_queue(mine, parts, files)
        if calm.is_set():
            break
    return decided


def judge_queue(mine, parts, files):
    agent = "/gate/v1/agents/{agent}"

    def changes():
        return mine.get("reviewer", f"{agent}/changes")["changes"]

    def submit_missing():
        submitted = {change["summary"] for change in changes()}
        for gain in map(str, GAINS):
            if gain not in submitted:
                body = {"files": files | {f"gain{gain}": gain}, "parent": "live", "summary": gain}
                mine.post("author", f"{agent}/proposals", body)

    persist(lambda: applying.send_parts(Api(mine), parts, again=False))
    persist(submit_missing)
    deadline = time.monotonic() + 3 * PATIENCE_S
    while not all(change["decision"] for change in persist(changes)):
        assert time.monotonic() < deadline, changes()
        time.sleep(0.3)
    return persist(changes)


async def ignore(_):
    pass


async def send_feedback(cluster, calm):
    """By NATS and HTTP in turn, each until it is acknowledged, and some again afterwards."""
    user, sent, chance = "agent-support", Counter(), random.Random(SEED)
    client = await nats.connect(
        cluster.nats_url.split(","),
        user=user,
        password=cluster.credentials.nats[user],
        tls=ssl.create_default_context(cafile=cluster.secrets / "ca.crt"),
        max_reconnect_attempts=-1,
        reconnect_time_wait=0.2,
        error_cb=ignore,
    )
    with closing(session(cluster, "support")) as mine:

        async def by_http(event):
            await asyncio.to_thread(mine.send, "agent", "POST", "/preferences/v1/feedback", event)

        async def by_nats(event):
            await client.jetstream().publish("terret.feedback.support", event, timeout=2)

        while not calm.is_set() and sent.total() < 200 * KILLS:
            rating = feedback.Rating(agent="support", user=f"user-{chance.randrange(USERS)}", score=1)
            event = feedback.encode(feedback.new_event(rating))
            for send in chance.choices([by_nats, by_nats, by_http], k=chance.choice([1, 1, 2])):
                await asyncio.wait_for(keep_running(lambda send=send, event=event: send(event)), PATIENCE_S)
            sent[rating.user] += 1
            await asyncio.sleep(0.02)
    await client.close()
    return sent


def stored_feedback(mine):
    users = (f"user-{number}" for number in range(USERS))
    exports = {user: mine.get("agent", f"/preferences/v1/agents/{{agent}}/users/{user}") for user in users}
    return +Counter({user: len(export["feedback"]) for user, export in exports.items()})


def ledger_entries(mine):
    entries, cursor = [], {}
    while True:
        page = mine.get("auditor", "/ledger/v1/entries", preferences=True, **cursor)
        entries += page["entries"]
        if page["next"] is None:
            return entries
        cursor = {"after": page["next"]}


def tables(cluster, service):
    """A digest of each table's rows."""
    database = f"terret_{service}"
    names = cluster.psql(
        database, "-c", "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    ).split()
    digest = "SELECT '{0}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM \"{0}\" t"
    return set(cluster.psql(database, "-c", " UNION ALL ".join(map(digest.format, names))).split())


@pytest.mark.long
def test_nothing_is_lost_or_counted_twice(tmp_path):
    calm = threading.Event()
    with (
        Cluster(tmp_path) as cluster,
        ThreadPoolExecutor() as pool,
        closing(session(cluster, "support")) as mine,
    ):
        start(cluster)
        campaigns = pool.submit(run_campaigns, cluster, calm)
        queues = pool.submit(queue_proposals, cluster, calm)
        sending = pool.submit(asyncio.run, send_feedback(cluster, calm))
        try:
            kill(cluster, random.Random(SEED))
        finally:
            calm.set()
            loads = (campaigns, queues, sending)
            wait_for(lambda: revive(cluster) or all(load.done() for load in loads), 4 * PATIENCE_S)
        finished, sent = campaigns.result(), sending.result()
        queued = queues.result()
        verdicts = Counter((float(change["summary"]), change["decision"]) for change in queued)
        each = len(queued) / len(GAINS)
        assert verdicts == {(gain, "accepted" if gain > 0 else "rejected"): each for gain in GAINS}

        cluster.await_replicas()
        for owner, reader in FEEDS:
            persist(
                lambda owner=owner, reader=reader: Api(mine).operations.wait_for_delivery(
                    owner, to=reader, role="operator"
                )
            )

        wait_for(lambda: persist(lambda: stored_feedback(mine)).total() >= sent.total(), PATIENCE_S)
        assert stored_feedback(mine) == sent

        entries = ledger_entries(mine)
        judged = Counter(one["body"]["proposal"] for one in entries if "proposal.judged" in one["type"])
        proposals = [
            one for done in finished.values() for one in done["proposals"] if one["decision"] != "dropped"
        ]
        assert judged == Counter(change["id"] for change in proposals + queued)
        assert [done["reason"] for done in finished.values() if done["stopped"] != "rounds"] == []
        told = {name: mine.get("operator", f"/{name}/v1/feeds")["logged"].get("ledger") for name in SERVICES}
        recorded = Counter(one["type"].split(".")[1] for one in entries)
        assert all(recorded[name] == count for name, count in told.items() if count is not None)
        for agent in finished:
            assert (
                mine.get("agent", f"/ledger/v1/agents/{agent}/live")["digest"]
                == mine.get("reviewer", f"/gate/v1/agents/{agent}")["best"]
            )

        terminal, tokens = cluster.terminal("checks"), cluster.credentials.tokens
        assert terminal.json("ledger", "verify", TERRET_TOKEN=tokens["auditor"])["ok"]
        assert mine.get("auditor", "/ledger/v1/exceptions")["exceptions"] == []
        assert [
            problem for name in SERVICES for problem in mine.get("operator", f"/{name}/v1/problems")
        ] == []
        for name in SERVICES:
            live = tables(cluster, name)
            mine.post("operator", f"/{name}/v1/projections/rebuild")
            assert tables(cluster, name) == live
    print(
        json.dumps(
            {"kills": KILLS, "campaigns": len(finished), "verdicts": len(judged), "feedback": sent.total()}
        )
    )
