"""A run meets nothing that another left, and leaves nothing running."""

import asyncio
import sys
import venv

import psutil
import pytest
import uvloop

from terret_trials.runners import harnesses
from tests.trials.support import run_function, take, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs forks and subreapers")

PYTHON = {"python": "agent:run"}
COUNTING = """
    import os, pathlib
    {setup}
    IMPORT = os.urandom(8).hex()
    calls = []

    def run(request):
        calls.append(1)
        return {{"output": len(calls), "trace": [IMPORT, {probe}]}}
"""
# What an import leaves that forks cannot share, and a use of it that fails or hangs in a fork.
UNFORKABLE = {
    "thread": (
        "from concurrent.futures import ThreadPoolExecutor as P; pool = P(1); pool.submit(int).result()",
        "pool.submit(int).result()",
    ),
    "connection": (
        "import socket; near, far = socket.socketpair(); near.send(b'ab')",
        "far.recv(1)[0] - ord('a')",
    ),
    "event loop": (
        "import asyncio; loop = asyncio.new_event_loop()",
        "loop.run_until_complete(asyncio.sleep(0, 0))",
    ),
    "process": (
        "import subprocess; helper = subprocess.Popen(['sleep', '600'])",
        "int(helper.poll() is not None)",
    ),
    "shared memory": ("import mmap; memory = mmap.mmap(-1, 1)", "[memory[0], memory.write(b'x')][0]"),
}


def counting(setup="", probe="0"):
    return {"agent.py": COUNTING.format(setup=setup, probe=probe)}


@pytest.mark.parametrize("side", ["dev", "heldout"])
async def test_memory_is_fresh_for_each_run_and_the_import_is_paid_for_once(runner, side):
    run = await runner(counting(), side, timeout_s=20, **PYTHON)
    runs = [await run(files={"prompt.md": version}) for version in "aaba"]
    assert [made.output for made in runs] == [1, 1, 1, 1]
    assert len({made.trace[0] for made in runs}) == 1


async def test_a_deterministic_runner_keeps_a_process_for_each_version(runner):
    run = await runner(
        counting(probe="request['harness']['files']"), deterministic=True, concurrency=1, **PYTHON
    )
    runs = [await run(files={"prompt.md": version}) for version in "ababcca"]
    assert [made.output for made in runs] == [1, 1, 2, 2, 1, 2, 1]
    assert "".join(made.trace[1]["prompt.md"] for made in runs) == "ababcca"


async def test_a_scorer_is_fresh_for_each_run(runner):
    check = "calls = []\ndef score(request): calls.append(1); return {'score': 1 / len(calls)}"
    run = await runner(counting() | {"check.py": check}, scorer={"python": "check:score"}, **PYTHON)
    assert [(await run()).score for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize(
    "change",
    [
        "echo x > $HOME/new; mkdir -p $TMPDIR/a/b; ln -s /etc link",
        "echo 'NOTE' > notes.txt",
        "rm notes.txt; mkdir notes.txt",
        "mv notes.txt $HOME; ln -s $HOME/notes.txt notes.txt",
        "chmod 700 notes.txt; rm -r kb",
    ],
)
@pytest.mark.parametrize("kind", [PYTHON, {"command": ["bash", "agent.sh"]}])
async def test_folders_are_put_back_after_each_run(runner, kind, change):
    script = f"""
        state=$( (find . $HOME $TMPDIR -printf '%P %y %m\\n' | sort; cat notes.txt kb/a.txt) | cksum)
        {change}
        echo "{{\\"output\\": \\"$state\\"}}"
    """
    agent = "import json, os\nrun = lambda request: json.load(os.popen('bash agent.sh'))"
    files = {"agent.sh": script, "agent.py": agent, "notes.txt": "note\n", "kb/a.txt": "a"}
    run = await runner(files, **kind)
    runs = [await run() for _ in range(3)]
    assert [(made.output, made.error) for made in runs] == [(runs[0].output, None)] * 3


async def test_without_landlock_the_harness_is_put_back_too(runner, monkeypatch):
    monkeypatch.setattr(harnesses, "protection", lambda: "none")
    prompt = "pathlib.Path(request['harness']['dir'], 'prompt.md')"
    run = await runner(counting(probe=f"{prompt}.stat().st_mode, {prompt}.chmod(0o400)"), **PYTHON)
    assert (await run()).trace == (await run()).trace


@pytest.mark.parametrize("journal", ["wal", "delete"])
@pytest.mark.parametrize("connection", ["database", "database.close() or connect()"])
async def test_a_database_that_the_import_opened_is_put_back(runner, journal, connection):
    agent = f"""
        import os, sqlite3
        connect = lambda: sqlite3.connect(os.path.expanduser("~/cache.db"), isolation_level=None)
        database = connect()
        database.executescript("pragma journal_mode = {journal}; create table t as select 1")

        def run(request):
            own = {connection}
            own.execute("insert into t values (randomblob(50000))")
            return {{"output": own.execute("select count(*) from t").fetchone()[0]}}
    """
    run = await runner({"agent.py": agent}, **PYTHON)
    assert [(await run()).output for _ in range(3)] == [2, 2, 2]


@pytest.mark.parametrize("then", ["", "os.remove('notes.txt')"])
async def test_a_file_that_the_import_opened_is_read_from_the_same_place(runner, then):
    files = counting("notes = open('notes.txt')", f"notes.read(), {then}") | {"notes.txt": "note"}
    run = await runner(files, **PYTHON)
    assert [(await run()).trace[1] for _ in range(3)] == ["note"] * 3


@pytest.mark.parametrize("obstacle", ["", UNFORKABLE["thread"][0]])
async def test_generators_that_the_import_made_draw_afresh(runner, obstacle):
    setup = "import random, numpy; random.seed(1); numpy.random.seed(1)"
    setup += f"; own = random.Random(1), numpy.random.default_rng(1), numpy.random.RandomState(1); {obstacle}"
    run = await runner(counting(setup, "*(g.random() for g in (random, numpy.random, *own))"), **PYTHON)
    draws = [draw for _ in range(3) for draw in (await run()).trace[1:]]
    assert len(set(draws)) == 15


@pytest.mark.parametrize("kind", UNFORKABLE)
async def test_an_import_that_forks_cannot_share_is_made_for_each_run(runner, kind):
    run = await runner(counting(*UNFORKABLE[kind]), timeout_s=20, **PYTHON)
    runs = [await run() for _ in range(3)]
    assert [(made.output, made.trace[1]) for made in runs] == [(1, 0)] * 3
    assert len({made.trace[0] for made in runs}) == 3


async def test_its_libraries_are_still_imported_once(runner):
    setup = "import sys; was_there = 'decimal' in sys.modules; import decimal; " + UNFORKABLE["thread"][0]
    run = await runner(counting(setup, "was_there"), **PYTHON)
    assert [(await run()).trace[1] for _ in range(3)] == [False, True, True]


@pytest.mark.parametrize(("name", "found"), [("a.md", [0, 1, 1, 1]), ("a.py", [0, 0, 0, 1])])
async def test_a_library_that_runs_import_is_imported_once_but_not_on_one_programs_word(runner, name, found):
    run = await runner(
        counting("import sys", "'decimal' in sys.modules, __import__('decimal').HAVE_THREADS"), **PYTHON
    )
    assert [(await run(files={name: version})).trace[1] for version in "aabb"] == found


@pytest.mark.parametrize("late", [False, True])
async def test_a_library_that_starts_a_thread_is_never_forked(runner, project, late):
    venv.create(project / ".venv", symlinks=True)
    write(next(project.glob(".venv/lib/*/site-packages")), {"threaded.py": UNFORKABLE["thread"][0]})
    files = counting("" if late else "import threaded", "__import__('threaded').pool.submit(int).result()")
    run = await runner(files, timeout_s=20, **PYTHON)
    assert [(await run()).output for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("attack", ["os.kill(os.getppid(), 9)", "os.kill(0, 15)", "os.closerange(0, 99)"])
async def test_a_run_cannot_spoil_the_next(runner, attack):
    run = await runner(counting(probe=f"request['trial'] or {attack}"), **PYTHON)
    await run(trial=0)
    later = await run(trial=1)
    assert (later.output, later.failure) == (1, None)


@pytest.mark.parametrize(
    "kind", [PYTHON, PYTHON | {"deterministic": True}, {"command": ["bash", "agent.sh"]}]
)
async def test_a_detached_child_ends_with_its_run(runner, kind):
    script = """(setsid sleep 600 > /dev/null & echo "{\\"output\\": $!}")"""
    agent = "import json, os\nrun = lambda request: json.load(os.popen('bash agent.sh'))"
    run = await (await runner({"agent.sh": script, "agent.py": agent}, **kind))()
    assert not psutil.pid_exists(run.output)


@pytest.mark.parametrize("kind", [PYTHON, {"command": ["bash", "-c", "exit 3"]}])
def test_runs_that_fail_in_numbers_give_their_own_errors_and_leak_nothing(project, kind):
    runner = take(write(project, {"agent.py": "import os\nrun = lambda request: os._exit(3)"}), **kind)

    async def fail():
        before = psutil.Process().num_fds()
        async with run_function(project, runner) as run:
            runs = [made for _ in range(3) for made in await asyncio.gather(*(run() for _ in range(4)))]
        return runs, psutil.Process().num_fds() - before

    runs, leaked = uvloop.run(fail())
    assert all("status 3" in made.error for made in runs)
    assert leaked <= 0
