"""The agent of every mishap. It asks the simulated provider, in the style that its harness names."""

import functools
import json
import random
import socket
from pathlib import Path

GENERATOR = random.Random(0)
LOADED = {}


def call_provider(settings, question, **extra):
    settings = json.loads(settings)
    call = {"agent": settings["agent"], "edit": settings["edit"], "question": question, **extra}
    with socket.create_connection(("127.0.0.1", settings["port"])) as provider:
        provider.sendall(json.dumps(call).encode() + b"\n")
        answer = json.loads(provider.makefile().readline())
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return answer


def plain(files, question):
    return call_provider(files["settings.json"], question, knows=question in files["prompt.md"])


_remembered = functools.cache(call_provider)


def memoised_in_memory(files, question):
    return _remembered(files["settings.json"], question)


def memoised_under_home(files, question):
    settings = json.loads(files["settings.json"])
    saved = Path.home() / f"{settings['agent']} {settings['edit']} {question}"
    if not saved.exists():
        saved.write_text(json.dumps(plain(files, question)))
    return json.loads(saved.read_text())


def loads_harness_once(files, question):
    agent = json.loads(files["settings.json"])["agent"]
    return plain(LOADED.setdefault(agent, files), question)


def seeded_at_import(files, question):
    return call_provider(files["settings.json"], question, seed=GENERATOR.getrandbits(32))


def run(request):
    files = request["harness"]["files"]
    style = globals()[json.loads(files["settings.json"])["style"]]
    return style(files, request["case"]["input"])


def score(request):
    """A scorer that fails whenever the provider says that the judge is down."""
    if request["output"] == "judge is down":
        raise RuntimeError("503 the judge is overloaded")
    return {"passed": request["output"] == request["case"]["expected"]}
