"""Times each command, reading route and agent's subject on the embedded stack, small and then large."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

import httpx
import nats
import psutil

from terret import feedback
from terret.services import SERVICES
from terret_runtime.principals import ROLES
from tests.support.servers import wait_for
from tests.support.terminal import Terminal

LARGE = {"cases": 100_000, "versions": 1_000, "events": 1_000_000}
SKILLS = {"domains": {"coffee": {"HouseBrew": "Orders from HouseBrew", "Bean Bar": "Orders from Bean Bar"}}}
COMMANDS = [
    "apply", "status", "plan", "pull ../live", "report", "campaigns", "runs", "doctor", "parked list",
    "suite check dev.jsonl", "ledger log", "ledger changes", "ledger exceptions", "ledger verify",
    "ledger export ../export-{size}", "ledger verify ../export-{size}",
]  # fmt: skip
QUERIES = {"context": {"task": "email"}, "consistency": {"size": 1}}


def seconds(action, repeats=1):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return median(once() for _ in range(repeats))


def at_rest(terminal):
    supervisor = psutil.Process(terminal.local["pids"]["supervisor"])
    processes = [supervisor, *supervisor.children(recursive=True)]
    time.sleep(3)
    before = sum(sum(one.cpu_times()[:2]) for one in processes)
    time.sleep(15)
    busy = (sum(sum(one.cpu_times()[:2]) for one in processes) - before) / 15
    memory = [one.memory_full_info() for one in processes]
    pss, rss = (sum(getattr(one, kind) for one in memory) / 1e6 for kind in ("pss", "rss"))
    return (
        f"{busy:.1%} of a core; {pss:.0f} MB (PSS), or {rss:.0f} MB with shared pages counted in each process"
    )


class Bench:
    def __init__(self, terminal):
        self.terminal, self.times, self.sent = terminal, {}, 0
        token = terminal.json("token", "create", "bench", *(f"--role={role}" for role in ROLES))["token"]
        self.http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=600)
        self.call("PUT", "/preferences/v1/agents/support/skills", json=SKILLS)

    def call(self, method, path, **options):
        url = self.terminal.local["urls"][path.split("/")[1]] + path
        return self.http.request(method, url, **options).raise_for_status()

    def note(self, name, size, taken):
        self.times.setdefault(name, {})[size] = taken

    def add_feedback(self, count):
        """Fifty events a user: mostly ratings, and a standing instruction."""
        for start in range(0, count, 5_000):
            batch = [self.event(self.sent + n) for n in range(min(5_000, count - start))]
            self.sent += len(batch)
            self.call("POST", "/preferences/v1/feedback?wait=true", content=b"[" + b",".join(batch) + b"]")

    def event(self, number):
        who = {"agent": "support", "user": f"user-{number // 50}", "task": "email"}
        stated = feedback.Message(**who, role="user", text="Always keep emails short.")
        return feedback.encode(feedback.new_event(feedback.Rating(**who, score=1) if number % 50 else stated))

    def add_versions(self, count):
        """As emergency releases, which need no runs."""
        gate, reviewer = "/gate/v1/agents/support", self.terminal.http("gate", "reviewer")
        files = self.call("GET", "/ledger/v1/agents/support/live").json()["files"]
        for number in range(count):
            body = {"files": files | {"notes.md": f"{count} {number}\n" * 500}, "reason": "Timing."}
            change = self.call("POST", f"{gate}/emergencies", json=body).json()["id"]
            reviewer.post(
                f"/v1/agents/support/changes/{change}/approve", json={"reason": "Timing."}
            ).raise_for_status()

    def add_cases(self, count):
        for name in ("dev", "heldout"):
            path = self.terminal.folder / f"{name}.jsonl"
            cases = [json.loads(line) for line in path.read_text().splitlines()]
            copies = ((n, cases[n % len(cases)]) for n in range(count))
            lines = (case | {"id": f"{name}-{n}", "input": case["input"] | {"copy": n}} for n, case in copies)
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        self.terminal.run("approve", self.terminal.json("apply")["change"], "--reason", "More cases.")

    def measure(self, size, known):
        self.note("terret weaknesses", size, seconds(partial(self.terminal.run, "weaknesses")))
        known = known | {"runs": self.terminal.json("runs")["runs"][0]["id"]}
        for command in COMMANDS:
            self.note(
                f"terret {command.split(' ..')[0]}" + " DIR" * (".." in command),
                size,
                seconds(partial(self.terminal.run, *command.format(size=size).split())),
            )
        for service in SERVICES:
            for path, methods in self.call("GET", f"/{service}/openapi.json").json()["paths"].items():
                if "get" in methods and "/v1/" in path:
                    self.time_route(size, path, known)
        asyncio.run(self.time_subjects(size))

    def time_route(self, size, path, known):
        noun = re.search(r"(\w+)/{id}", path)
        filled = path.format(agent="support", user="user-0", index=1, id=noun and known[noun[1]])
        query = known["diff"] if path.endswith("{agent}/diff") else QUERIES.get(path.rpartition("/")[2])
        get = partial(self.call, "GET", filled, params=query)
        self.note(f"GET {path}", size, first if (first := seconds(get)) > 0.5 else seconds(get, 5))

    async def time_subjects(self, size):
        choice = json.dumps({"user": "user-0", "query": "A latte, please.", "domain": "coffee"}).encode()
        async with await nats.connect(self.terminal.local["nats"]) as client:
            for subject, body in [
                ("feedback.support", partial(self.event, 1)),
                ("skills.support.choose", lambda: choice),
            ]:
                taken = []
                for _ in range(50):
                    began = time.perf_counter()
                    await client.request(f"terret.{subject}", body(), timeout=30)
                    taken.append(time.perf_counter() - began)
                self.note(f"NATS terret.{subject}", size, median(taken))


def main(scale):
    large = {name: max(int(count * scale), 100 if name == "cases" else 1) for name, count in LARGE.items()}
    with tempfile.TemporaryDirectory() as folder, Terminal(f"{folder}/project") as terminal:
        importing = partial(
            subprocess.run, [sys.executable, "-c", "import terret; terret.Client"], check=True
        )
        print(f"terret --help: {seconds(partial(terminal.run, '--help'), 5):.2f} s")
        print(f"import terret, with its client: {seconds(importing, 5):.2f} s")
        terminal.run("init", ".")
        print(f"terret up, the first time: {seconds(partial(terminal.run, 'up', '--detach')):.2f} s")
        print(f"At rest: {at_rest(terminal)}")

        bench, began = Bench(terminal), time.perf_counter()
        improved = terminal.json("improve")
        print(f"terret improve: {time.perf_counter() - began:.1f} s", flush=True)
        change = next(one["id"] for one in improved["proposals"] if one["decision"] == "accepted")
        terminal.run("approve", change, "--reason", "Timing.")
        diff = {"old": improved["live"], "new": improved["best"]}
        known = {"changes": change, "campaigns": improved["id"], "diff": diff}
        bench.add_feedback(100)
        bench.measure("small", known)

        for name, add in [
            ("events", bench.add_feedback),
            ("versions", bench.add_versions),
            ("cases", bench.add_cases),
        ]:
            print(f"Adding {large[name]:,} {name}: {seconds(partial(add, large[name])):.1f} s", flush=True)
        wait_for(lambda: bench.call("GET", "/ledger/v1/problems").json() == [])
        bench.measure("large", known)
        print(f"At rest, large: {at_rest(terminal)}")

    print("\n| Milliseconds | Small | Large |\n|---|---|---|")
    for name, taken in sorted(bench.times.items(), key=lambda row: -row[1]["large"]):
        print(f"| `{name}` | {1e3 * taken['small']:,.1f} | {1e3 * taken['large']:,.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="Of the large size.")
    main(parser.parse_args().scale)
