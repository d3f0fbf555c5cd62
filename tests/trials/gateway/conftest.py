from contextlib import ExitStack

import pytest

from tests.support.provider import Provider

CLIENT = """
import json, os, urllib.request

def post(body, path="/chat/completions", url=None, timeout=None):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    url = url or os.environ["OPENAI_BASE_URL"]
    request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
    return urllib.request.urlopen(request, timeout=timeout)

def ask(text="hello", url=None, timeout=None, **fields):
    body = {"model": "gpt-4o", "max_tokens": 500, "messages": [{"role": "user", "content": text}]} | fields
    body = {name: value for name, value in body.items() if value is not None}
    return json.load(post(body, url=url, timeout=timeout))["choices"][0]["message"]["content"]
"""


@pytest.fixture
def provide(monkeypatch):
    """Starts a scripted provider, and gives this process its address and its key, as a worker has them."""
    with ExitStack() as exits:

        def start(*script):
            provider = exits.enter_context(Provider(*script))
            for name, value in provider.environment.items():
                monkeypatch.setenv(name, value)
            return provider

        yield start


@pytest.fixture
def agent(runner):
    """Gives a function that makes one run of a Python agent, which may use the `ask` of a plain client."""

    async def start(body, top="", **config):
        lines = "\n".join(f"    {line}" for line in body.splitlines())
        code = f"from client import *\n{top}\ndef run(request):\n{lines}\n"
        config = {"python": "agent:run", "env": ["OPENAI_API_KEY"]} | config
        return await runner({"agent.py": code, "client.py": CLIENT}, **config)

    return start
