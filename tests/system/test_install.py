"""Terret installed outside the checkout. Its dependencies are lent by the tests' own environment."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import fastapi
import pytest

from tests.support.reference import ROOT
from tests.support.terminal import Terminal

UV = shutil.which("uv", path=sysconfig.get_path("scripts"))


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def install(folder, source):
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    # A path in a .pth file lends its packages, but not the .pth file there that points into the checkout.
    (next(folder.glob("venv/lib/*/site-packages")) / "lent.pth").write_text(
        str(Path(fastapi.__file__).parents[1])
    )
    options = ["--python", folder / "venv/bin/python", "--no-deps", "--no-build-isolation", "--no-cache"]
    run(UV, "pip", "install", *options, source, cwd=folder)
    where = run(
        folder / "venv/bin/python", "-c", "import terret_gate; print(terret_gate.__file__)", cwd=folder
    )
    assert where.startswith(str(folder))
    return Terminal(folder / "project", [folder / "venv/bin/terret"])


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    tracked = run("git", "ls-files", "shared/terret*", "services/*/terret_*", cwd=ROOT).splitlines()
    assert {path[path.index("/terret") + 1 :] for path in tracked} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.long
def test_the_demo_runs_from_a_wheel(tmp_path, wheel):
    assert install(tmp_path, wheel).json("demo")["ledger"]["ok"]


@pytest.mark.long
def test_a_new_project_improves_from_a_git_url(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    with install(tmp_path, f"terret @ git+{(tmp_path / 'clone').as_uri()}") as terminal:
        terminal.run("init", ".")
        improved = terminal.json("improve")
    assert improved["best"] != improved["live"]


def test_the_client_package_loads_with_its_own_dependencies_alone(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT / "shared")
    (built,) = tmp_path.glob("terret_client-*.whl")
    assert {name.split("/")[0] for name in zipfile.ZipFile(built).namelist() if "dist-info" not in name} == {
        "terret"
    }
    loading = "import sys, terret.client, terret.skills, terret.ledger.verify; print(*sys.modules)"
    loaded = run(sys.executable, "-c", loading, cwd=tmp_path, env={"PYTHONPATH": str(built)}).split()
    assert {"fastapi", "sqlalchemy", "nats", "onnxruntime", "ruamel", "terret_runtime"}.isdisjoint(loaded)
