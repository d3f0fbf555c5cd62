import shutil

import pytest

from terret_trials.runners.diagnostics import access_warnings
from terret_trials.runs import BrokenRunner
from terret_trials.sandbox import landlock as landlock
from terret_trials.sandbox.paths import SandboxPaths
from tests.trials.support import take, write

confined = pytest.mark.skipif(landlock.protection() == "none", reason="needs Landlock")
IGNORED = {".gitignore": "data/", "data/kb.txt": "ZEBRA"}
PYTHON, BASH, NODE = {"python": "agent:run"}, {"command": ["bash", "a.sh"]}, {"command": ["node", "a.js"]}
CATCHING = """
    def run(request):
        try:
            return {"output": open("PATH").read()}
        except OSError as error:
            return {"output": "", "trace": str(error)}
"""
READERS = {
    "python": (PYTHON, "agent.py", "run = lambda request: {'output': open('PATH').read()}"),
    "on import": (PYTHON, "agent.py", "kb = open('PATH').read()\nrun = lambda request: {'output': kb}"),
    "caught": (PYTHON, "agent.py", CATCHING),
    "shell": (BASH, "a.sh", 'echo "{\\"output\\": \\"$(cat PATH)\\"}"'),
    "node": (
        NODE,
        "a.js",
        "console.log(JSON.stringify({output: require('fs').readFileSync('PATH', 'utf8')}))",
    ),
}


@pytest.fixture(params=READERS)
def reading(request, runner):
    kind, name, code = READERS[request.param]
    if kind is NODE and not shutil.which("node"):
        pytest.skip("needs node")

    async def run(path, files=None, **config):
        files = {name: code.replace("PATH", str(path))} | (files or {})
        return await (await runner(files, "heldout", **kind, **config))()

    return run


async def test_a_file_that_the_snapshot_lacks_is_an_error_and_its_fix_works(reading):
    with pytest.raises(BrokenRunner, match=r"needs data/kb\.txt, which its snapshot lacks.*`files`"):
        await reading("data/kb.txt", IGNORED)
    assert (await reading("data/kb.txt", files=IGNORED, reads=["data"])).score == 1


@confined
async def test_a_path_beyond_the_boundary_is_an_error_and_its_fix_works(reading, tmp_path):
    path = write(tmp_path, {"kb.txt": "ZEBRA"}) / "kb.txt"
    with pytest.raises(BrokenRunner, match=rf"was denied {path}.*`reads`"):
        await reading(path)
    assert (await reading(path, reads=[str(path)])).score == 1


async def test_a_file_above_the_project_is_an_error(reading, tmp_path):
    write(tmp_path, {"kb.txt": "ZEBRA"})
    with pytest.raises(BrokenRunner, match=r"needs \.\./kb\.txt, which is outside the project"):
        await reading("../kb.txt")


async def test_a_module_that_git_ignores_is_an_error(runner):
    files = {"agent.py": "def run(request): import made", "made.py": "", ".gitignore": "made.py"}
    with pytest.raises(BrokenRunner, match="needs made, which its snapshot lacks"):
        await (await runner(files, **PYTHON))()


async def test_a_scorer_that_lacks_a_file_gives_no_score(runner):
    files = {"agent.py": "run = lambda r: {}", "a.sh": """cat data/kb.txt || echo '{"passed": 0}'"""}
    with pytest.raises(BrokenRunner, match=r"The scorer.*needs data/kb\.txt"):
        await (await runner(files | IGNORED, **PYTHON, scorer=BASH))()


async def test_the_projects_own_harness_is_not_the_one_under_test(runner):
    files = {"harness/prompt.md": "", "agent.py": "run = lambda request: open('harness/prompt.md')"}
    with pytest.raises(BrokenRunner, match="from the request"):
        await (await runner(files, **PYTHON))()


@confined
async def test_a_held_out_error_names_no_path_that_came_from_a_case(runner, tmp_path):
    run = await runner({"agent.py": "run = lambda r: open(r['case']['input'], 'w')"}, "heldout", **PYTHON)
    with pytest.raises(BrokenRunner, match="was denied a path") as raised:
        await run(str(tmp_path / "zebra"))
    assert "zebra" not in str(raised.value)


@confined
async def test_what_no_declaration_would_mend_is_the_runs_own_failure(runner, project):
    run = await runner({"agent.py": "run = lambda request: eval(request['case']['input'])"}, **PYTHON)
    for code in (
        "open('nowhere.txt')",
        "open('heldout.csv')",
        f"open('{project}/heldout.csv')",
        "open(request['harness']['dir'] + '/prompt.md', 'w')",
        "exec('raise PermissionError(\"Refunds need a manager.\")')",
    ):
        assert (await run(code)).failure == "crash"


@confined
def test_what_runs_will_not_get_is_said_beforehand(project, tmp_path):
    code = f"paths = 'data/kb.txt', '{tmp_path}/calls', '/usr/bin/env', '/v1/chat', '/dev/null'"
    write(project, IGNORED | {"agent.py": code})
    missing, denied = access_warnings(
        take(project, **PYTHON), SandboxPaths.of(project, project / "heldout.csv")
    )
    assert missing.startswith("Runs do not get data. ")
    assert denied.startswith(f"agent.py names {tmp_path}/calls, which a confined run cannot reach.")
