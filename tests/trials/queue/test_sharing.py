"""Runs that share replies, through real workers and the gateway, against a scripted provider."""

import time
from itertools import count

import pytest
from sqlalchemy import select, update

from terret_trials.queue.tables import recordings
from terret_trials.runs import RunRequest, Sharing
from tests.support.provider import Fail, Provider, Say
from tests.trials.support import numbered, prepare, service, take, write

# Each line of steps.txt is a call, or several at once. Its output is all the replies.
AGENT = """
    import json, os, pathlib, urllib.request
    from concurrent.futures import ThreadPoolExecutor

    def ask(text):
        body = {"model": "gpt-4o", "max_tokens": 50, "messages": [{"role": "user", "content": text}]}
        key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "x-request-id": os.urandom(4).hex()}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), key)) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    def run(request):
        places = [os.getcwd(), request["harness"]["dir"], request["artifacts"], os.environ["HOME"]]
        values = dict(request, places=places, luck=os.urandom(4).hex())
        replies = []
        for line in pathlib.Path(request["harness"]["dir"], "steps.txt").read_text().splitlines():
            with ThreadPoolExecutor() as pool:
                replies += pool.map(ask, line.format(**values, replies=replies).split("|"))
        return {"output": replies}
"""
STEPS = "first {trial} {now}\nsecond {replies}\nthird {replies}"
EDITED = STEPS.replace("second", "other")


@pytest.fixture
def provider(monkeypatch):
    numbers = count()
    with Provider(lambda asked: f"reply {next(numbers)}") as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        yield provider


class Pairs:
    """Has a gate's workers make pairs of two versions of the agent."""

    def __init__(self, node, trials, setup):
        self.node, self.trials, self.setup = node, trials, setup
        self._numbers = count()

    async def __call__(self, old, new, recording="0", reads=True, cases=("0",)):
        """The baseline's run and the candidate's, for each case. The baseline is drawn to go first."""
        baseline = await self.trials.save_harness({"steps.txt": old})
        candidate = await self.trials.save_harness({"steps.txt": new, "note.md": "edited"})
        trial = next(self._numbers)
        requests = [RunRequest(harness, case, trial) for case in cases for harness in (baseline, candidate)]
        sharing = {
            first: Sharing(first._replace(harness=candidate), recording, baseline, reads)
            for first in requests[::2]
        }
        return await self.trials.run(self.setup, requests, sharing=sharing)


@pytest.fixture
async def pairs(sqlite_world, provider, tmp_path):
    return await start(sqlite_world, tmp_path)


async def start(world, tmp_path):
    node = await world.start(service("gate"))
    project = write(tmp_path / "project", {"agent.py": AGENT})
    runner = take(project, python="agent:run", env=["OPENAI_API_KEY"], concurrency=3)
    trials, setup, _ = await prepare(node, runner, numbered(9))
    return Pairs(node, trials, setup)


def paid(*runs):
    return sum(run.cost_usd - run.saved_usd for run in runs)


async def test_a_pair_pays_once_until_it_diverges_and_then_shares_seeds(pairs, provider):
    old, new = await pairs(STEPS, EDITED)

    assert old.output[0] == new.output[0]
    assert not set(old.output[1:]) & set(new.output)
    assert (new.shared_calls, new.diverged_at, new.recorded) == (1, 2, False)
    assert paid(old, new) == pytest.approx(provider.bill_usd)
    assert new.cost_usd == pytest.approx(old.cost_usd, rel=0.05)
    seeds = [asked.seed for asked in provider.asked]
    assert len(set(seeds[:3])) == 3
    assert seeds[3:] == seeds[1:3]


async def test_a_recording_is_free_and_both_arms_go_on_fresh_from_where_it_is_left(world, provider, tmp_path):
    pairs = await start(world, tmp_path)
    recorded, _ = await pairs(STEPS, STEPS)
    async with pairs.node.runtime.database.write() as sql:
        await sql.execute(update(recordings).values(used_at=0))

    old, new = await pairs(STEPS, STEPS)
    assert old.output == new.output == recorded.output
    assert (provider.billed, paid(old, new), new.diverged_at, new.recorded) == (3, 0, None, True)

    old, new = await pairs(STEPS, EDITED)
    assert old.output[0] == new.output[0] == recorded.output[0]
    assert not set(old.output[1:]) & set(recorded.output)
    assert (provider.billed, new.cached) == (7, False)
    async with pairs.node.runtime.database.read() as sql:
        [used_at] = await sql.scalars(select(recordings.c.used_at))
    assert used_at > time.time() - 600


async def test_no_reply_or_seed_is_shared_between_pairs_or_given_twice(pairs, provider):
    runs = await pairs("same|same\nsame", "same\nsame|same", cases=("0", "1"))
    runs += await pairs("same|same\nsame", "same\nsame|same", reads=False)

    assert [set(run.output) for run in runs[::2]] == [set(run.output) for run in runs[1::2]]
    assert len({reply for run in runs for reply in run.output}) == provider.billed == 9
    assert len({asked.seed for asked in provider.asked}) == 9


async def test_both_arms_have_the_same_paths_while_other_pairs_run(pairs):
    runs = await pairs("{places}", "{places}", cases=[str(n) for n in range(9)])
    assert {(run.shared_calls, run.diverged_at) for run in runs} == {(1, None)}


async def test_a_shared_reply_takes_as_long_as_it_did(pairs, provider):
    provider.script = [Say("slow", delay_s=0.4)]
    runs = await pairs("one", "one") + await pairs("one", "one")
    assert provider.billed == 1
    assert min(run.seconds for run in runs) >= 0.4


async def test_a_shared_outage_is_an_outage_of_both_and_is_not_recorded(pairs, provider):
    provider.script = ["fine", Fail(503), "fine"]
    assert [run.provider_failure for run in await pairs(STEPS, STEPS)] == [True, True]
    assert [(run.provider_failure, run.recorded) for run in await pairs(STEPS, STEPS)] == [(False, False)] * 2


async def test_an_old_reply_that_only_the_candidate_got_is_no_support(pairs):
    await pairs("one\ntwo {luck}", "one")
    _, new = await pairs("one\ntwo {luck}", "one")
    assert not new.cached

    _, new = await pairs("{luck}", "one")
    assert new.cached


async def test_a_refused_prompt_gets_no_second_try_without_its_seed(pairs, provider):
    provider.script = [Fail(400, code="content_filter"), "fine"]
    await pairs("one", "two")
    assert [asked.seed is not None for asked in provider.asked] == [True, True]


async def test_a_server_that_refuses_seeds_is_sent_none(pairs, provider):
    provider.script = [lambda asked: Fail(422, "extra_forbidden") if asked.seed else "fine"]
    old, new = await pairs("one", "two")
    assert old.output == new.output == ["fine"]
    assert len(provider.asked) == 3
