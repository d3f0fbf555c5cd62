import os
import shutil
import socket
import ssl
import subprocess
import threading
import venv
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from terret_trials.config import RunnerConfig
from terret_trials.sandbox import landlock as landlock
from terret_trials.sandbox.paths import SandboxPaths
from tests.trials.support import write

pytestmark = pytest.mark.skipif(landlock.protection() == "none", reason="needs Landlock")

TRY = {
    "agent.py": """
        import os, socket

        def run(request):
            try:
                return {"output": repr(eval(request["case"]["input"]))}
            except PermissionError:
                return {"output": "denied"}
    """
}


@pytest.fixture
def secrets(project):
    names = ["heldout.csv", "all.csv", ".git/objects/1", ".terret/gate/gate.db", ".terret/local.json"]
    write(project, dict.fromkeys(names, "zebra"))
    return [project / name for name in names]


@pytest.mark.parametrize("side", ["dev", "heldout"])
async def test_a_run_cannot_read_cases_stores_or_tokens(runner, project, secrets, side):
    run = await runner(TRY, side, python="agent:run")
    for path in [*secrets, f"/proc/{os.getpid()}/environ", f"/proc/{os.getpid()}/mem"]:
        assert (await run(f"open({str(path)!r}).read()")).output == "denied", path
    assert (await run(f"os.listdir({str(project / '.terret')!r})")).output == "denied"
    assert (await run("len(open('agent.py').read()) > 0")).output == "True"
    assert (await run("1")).protection == "landlock"


async def test_a_run_inherits_no_descriptor_and_cannot_reach_the_workers(runner, secrets):
    with secrets[0].open() as held:
        os.set_inheritable(held.fileno(), True)
        run = await runner(TRY, python="agent:run")
        targets = await run("[os.path.realpath(f'/proc/self/fd/{n}') for n in os.listdir('/proc/self/fd')]")
        assert "pipe" in targets.output
        assert "heldout" not in targets.output
        assert (await run(f"open('/proc/{os.getpid()}/fd/{held.fileno()}')")).output == "denied"


async def test_a_held_out_run_leaves_no_file_outside_its_own_folder(runner, project, tmp_path):
    (project / ".terret/proposer").mkdir(parents=True)
    run = await runner(TRY, "heldout", python="agent:run")
    for folder in (project, project / ".terret/proposer", tmp_path):
        assert (await run(f"open({str(folder / 'note')!r}, 'w')")).output == "denied"
    assert (await run("open(request['harness']['dir'] + '/prompt.md', 'w')")).output == "denied"
    own = (await run("os.path.abspath('agent.py')")).output
    assert (await (await runner(TRY, python="agent:run"))(f"open({own})")).output == "denied"


async def test_declared_paths_open_but_never_the_secrets(runner, project, secrets, tmp_path):
    write(project, {"corpus/a.txt": "big", "out/.keep": ""})
    run = await runner(TRY, python="agent:run", reads=["corpus", str(tmp_path)], writes=["out"])
    assert (await run("open('corpus/a.txt').read()")).output == "'big'"
    assert (await run("open('corpus/a.txt', 'w')")).output == "denied"
    assert (await run("open('out/b', 'w').close()")).protection == "landlock with declared openings"
    assert (project / "out/b").exists()
    for path in (secrets[0], *secrets[2:]):
        assert (await run(f"open({str(path)!r})")).output == "denied"


@pytest.mark.skipif(landlock._version() < 9, reason="needs a Landlock that governs sockets")
async def test_only_a_declared_socket_can_be_reached(runner, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    connect = f"socket.socket(socket.AF_UNIX).connect({path!r})"
    with socket.create_server(path, family=socket.AF_UNIX):
        assert (await (await runner(TRY, python="agent:run"))(connect)).output == "denied"
        assert (await (await runner(TRY, python="agent:run", sockets=[path]))(connect)).output == "None"


def test_the_proposer_keeps_its_own_data_and_nothing_else_of_the_project(project, secrets, tmp_path):
    own = write(project / ".terret/proposer", {"proposer.db": "dev"})
    (tmp_path / "shortcut").symlink_to(project)
    boundary = SandboxPaths.of(project, Path("heldout.csv")).for_proposer(
        own, RunnerConfig(python="agent:run")
    )

    def reads(path):
        return subprocess.run(["cat", path], preexec_fn=boundary.enter, capture_output=True).returncode == 0

    assert reads(own / "proposer.db")
    assert not any(map(reads, [*secrets, tmp_path / "shortcut/heldout.csv", f"/proc/{os.getpid()}/environ"]))


@pytest.mark.parametrize(
    "config",
    [
        {"python": "agent:run"},
        {"command": [".venv/bin/python", "agent.py"]},
        {"command": ["python", "agent.py"]},
    ],
)
async def test_the_projects_virtual_environment_works(runner, project, config):
    venv.create(project / ".venv", symlinks=True)
    write(next(project.glob(".venv/lib/*/site-packages")), {"only_here.py": "NAME = 'ZEBRA'"})
    agent = """
        import json, only_here
        run = lambda request: {"output": only_here.NAME}
        print(json.dumps(run(None)))
    """
    assert (await (await runner({"agent.py": agent}, **config))()).score == 1


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_node_finds_its_modules(runner):
    files = {
        "package.json": '{"type": "commonjs"}',
        "node_modules/loud/index.js": "module.exports = text => text.toUpperCase()",
        "agent.js": """
            const request = JSON.parse(require("fs").readFileSync("/dev/stdin"));
            console.log(JSON.stringify({output: require("loud")(request.case.input)}));
        """,
    }
    assert (await (await runner(files, command=["node", "agent.js"]))()).score == 1


async def test_a_shell_has_temporary_files_pipes_and_tools(runner):
    script = """
        set -e
        file=$(mktemp); cat > "$file" <<< zebra; mv "$file" ~/moved; echo note > /dev/stderr
        git init -q repository; head -c 1 /dev/urandom > /dev/null
        python3 -c 'import sqlite3; sqlite3.connect("cache.db").execute("create table t (a)")'
        echo "{\\"output\\": \\"$(tr a-z A-Z < <(cat ~/moved))\\"}"
    """
    run = await (await runner({"agent.sh": script}, command=["bash", "agent.sh"]))()
    assert (run.error, run.score) == (None, 1)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_https_works(runner, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    new = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*new.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)  # noqa: ASYNC221
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket, server.timeout = context.wrap_socket(server.socket, server_side=True), 20
        threading.Thread(target=server.handle_request).start()
        run = await runner(TRY, python="agent:run", env=["SSL_CERT_FILE"])
        call = f"__import__('httpx').head('https://localhost:{server.server_port}').status_code"
        assert (await run(call)).output == "200"


async def test_a_pool_of_processes_works(runner):
    agent = """
        from concurrent.futures import ProcessPoolExecutor
        def run(request):
            with ProcessPoolExecutor(1) as pool:
                return {"output": pool.submit(str.upper, "zebra").result()}
    """
    run = await (await runner({"agent.py": agent}, python="agent:run", writes=["/dev/shm"]))()
    assert (run.error, run.score) == (None, 1)
