"""Guessing how the agent is called. No code of the repository is run for it."""

import ast
import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from terret_cli.adoption.repository import Repository
from terret_trials.project_files import is_code

USUAL_FUNCTIONS = (
    *("run_agent", "answer", "ask", "respond", "reply", "chat", "triage", "classify", "solve", "handle"),
    *("invoke", "run", "query", "generate", "predict"),
)
"""What an agent's function is called, or begins with, likeliest first."""
READS_STDIN = re.compile(r"stdin|readFileSync\(0|\binput\(")
READS_ARGUMENTS = re.compile(
    r"argv\[[12]|argv\.slice|parseArgs|argparse|\b(click|typer|commander|yargs)\b|\$[1@*]"
)


class EntryPoint(NamedTuple):
    """The keys of `[runner]` that call the agent."""

    python: str | None = None
    command: list[str] | None = None
    output: str | None = None


def find_entry_point(repository: Repository) -> EntryPoint | None:
    """The likeliest way to call the agent, if there is one."""
    modules = _python_modules(repository)
    found = chain(
        _functions(modules),
        _node_scripts(repository),
        _console_scripts(repository),
        _agent_objects(modules),
        _main_scripts(repository),
    )
    return next(found, None)


def _python_modules(repository: Repository) -> dict[str, ast.Module]:
    """By name, with those that speak of an agent first."""
    modules = {}
    for name in sorted(repository.code, key=lambda name: "agent" not in repository.code[name].lower()):
        steps = name.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").split("/")
        if name.endswith(".py") and all(map(str.isidentifier, steps)) and "skills" not in steps:
            with suppress(SyntaxError, RecursionError):
                modules[".".join(steps)] = ast.parse(repository.code[name])
    return modules


def _functions(modules: dict[str, ast.Module]) -> Iterator[EntryPoint]:
    functions = [
        (module, node.name)
        for module, tree in modules.items()
        for node in tree.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _takes_one_input(node)
    ]
    for usual in USUAL_FUNCTIONS:
        for module, name in functions:
            if name == usual or name.startswith(f"{usual}_"):
                yield EntryPoint(python=f"{module}:{name}")


def _takes_one_input(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """A decorated function is more likely a tool or a route."""
    parameters = function.args
    required = len(parameters.posonlyargs) + len(parameters.args) - len(parameters.defaults)
    return required == 1 and not function.decorator_list


def _agent_objects(modules: dict[str, ast.Module]) -> Iterator[EntryPoint]:
    """A module's own pydantic-ai agent."""
    for module, tree in modules.items():
        if any(isinstance(node, ast.ImportFrom) and node.module == "pydantic_ai" for node in tree.body):
            for node in tree.body:
                if match := re.match(r"(\w+)(: [^=]+)? = Agent[(\[]", ast.unparse(node)):
                    yield EntryPoint(python=f"{module}:{match[1]}.run", output="output")


def _node_scripts(repository: Repository) -> Iterator[EntryPoint]:
    package: dict[str, Any] = {}
    start: list[str] = []
    with suppress(ValueError, TypeError, KeyError):
        package = dict(json.loads(repository.text("package.json") or "{}"))
        start = shlex.split(package["scripts"]["start"])
    programs = package.get("bin")
    files = [*programs.values()] if isinstance(programs, dict) else [programs]
    for file in [*files, *start[-1:], package.get("main")]:
        name = str(PurePosixPath(str(file)))
        if name in repository.code:
            program = "node_modules/.bin/tsx" if name.endswith("ts") else "node"
            yield _command([program, name], repository.code[name])


def _console_scripts(repository: Repository) -> Iterator[EntryPoint]:
    scripts: dict[str, str] = {}
    with suppress(tomllib.TOMLDecodeError, KeyError):
        scripts = tomllib.loads(repository.text("pyproject.toml") or "")["project"]["scripts"]
    for name, target in scripts.items():
        file = target.partition(":")[0].replace(".", "/") + ".py"
        yield _command([name], repository.text(file) or repository.text(f"src/{file}") or "")


def _main_scripts(repository: Repository) -> Iterator[EntryPoint]:
    interpreters = {".py": "python", ".js": "node", ".mjs": "node", ".sh": "bash"}
    for name, text in repository.code.items():
        path = PurePosixPath(name)
        is_main = path.stem in ("agent", "main", "cli", "index", "bot") and len(path.parts) == 1
        if is_main or str(path.parent) == "bin":
            if path.suffix in interpreters:
                yield _command([interpreters[path.suffix], name], text)
            elif not path.suffix and is_code(repository.folder / name):
                yield _command([f"./{name}"], text)


def _command(words: list[str], source: str) -> EntryPoint:
    takes_stdin = READS_STDIN.search(source) and not READS_ARGUMENTS.search(source)
    return EntryPoint(command=words if takes_stdin else [*words, "{input}"])
