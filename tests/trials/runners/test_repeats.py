"""A cache that runs reach through `writes` gives no new evidence."""

from terret_trials.runners.repeats import SAME_AT_FIRST

AGENT = """
    import os, pathlib

    def run(request):
        memo = pathlib.Path("cache", request["case"]["id"])
        if not memo.exists() or request["case"]["input"] == "fresh":
            memo.write_text(os.urandom(8).hex())
        return {"output": memo.read_text()}
"""


async def cached_marks(runner, project, input, **config):
    (project / "cache").mkdir()
    run = await runner({"agent.py": AGENT}, python="agent:run", writes=["cache"], **config)
    return [(await run(input, trial=trial)).cached for trial in range(SAME_AT_FIRST + 4)]


async def test_repeats_that_never_vary_count_as_cached(runner, project):
    assert await cached_marks(runner, project, "memoised") == [False] * (SAME_AT_FIRST + 1) + [True] * 3


async def test_a_runner_that_writes_and_varies_is_trusted(runner, project):
    assert not any(await cached_marks(runner, project, "fresh"))


async def test_a_deterministic_runner_is_expected_to_repeat(runner, project):
    assert not any(await cached_marks(runner, project, "memoised", deterministic=True))


async def test_a_runner_behind_a_model_proxy_is_watched_too(runner):
    agent = {"agent.py": "def run(request): return {'output': 'the same'}"}
    run = await runner(agent, python="agent:run", env=["OPENAI_BASE_URL"])
    runs = [await run(trial=trial) for trial in range(SAME_AT_FIRST + 2)]
    assert runs[-1].cached
