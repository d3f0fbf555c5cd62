"""Sends each service its part of a project. The held-out suite goes to the gate and nowhere else."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from terret import harness
from terret.errors import Invalid
from terret.projects import FILE
from terret_cli.project.config import Project
from terret_cli.project.suite_cache import SuiteCache
from terret_cli.render.console import err, show
from terret_cli.session import Session
from terret_trials.runners.diagnostics import access_warnings
from terret_trials.runners.snapshot import take
from terret_trials.sandbox.paths import SandboxPaths
from terret_trials.scorers.builtin import check_cases
from terret_trials.suites.cases import fingerprint, read_suite
from terret_trials.surface.rules import check_surface


class Parts(NamedTuple):
    """The body of each service's request."""

    gate: bytes
    proposer: bytes
    notes: list[str]
    """What runs must do without, for the operator to check when the runner is new."""


def read(project: Project, *, deployed: bool) -> Parts:
    """Read and check everything, before anything is sent."""
    folder = project.folder
    if (
        deployed
        and (url := project.runner.for_side("dev").url)
        and url == project.runner.for_side("heldout").url
    ):
        raise Invalid(
            f"{folder / FILE}: one url would see both suites. Give [runner.heldout] a url of its own."
        )
    dev_file, heldout_file = folder / project.suites.dev, folder / project.suites.heldout
    if heldout_file.resolve().is_relative_to((folder / project.harness).resolve()):
        raise Invalid(f"{folder / FILE}: the held-out suite lies in the harness, which the proposer reads.")
    files = harness.read(folder / project.harness)
    try:
        check_surface(project.editable, files)
    except Invalid as error:
        raise Invalid(f"{folder / FILE}: {error}") from None
    dev = read_suite(dev_file, project.suites.columns, project.suites.encodings.dev)
    heldout = read_suite(heldout_file, project.suites.columns, project.suites.encodings.heldout)
    check_cases(dev, project.runner.for_side("dev"), dev_file)
    check_cases(heldout, project.runner.for_side("heldout"), heldout_file)
    seen = {fingerprint(case.input) for case in dev}
    unseen = [case for case in heldout if fingerprint(case.input) not in seen]
    shared: list[Any] = [case.input for case in dev] + [list(rule.choices or ()) for rule in project.editable]
    shared += re.findall(r"[\w./-]+\.\w+", " ".join(files.values()))
    runner = take(folder, project.runner, Path(project.harness), [dev_file, heldout_file], unseen, shared)
    withheld = [name for name, why in runner.left_out.items() if why == "held-out"]
    show(err, *(f"{name} holds held-out cases, so runs do not get it." for name in withheld))
    SuiteCache(project).remember(unseen, [folder / name for name in withheld])
    gate = {
        "files": files,
        "editable": project.editable,
        "cases": heldout,
        "dev_fingerprints": sorted(seen),
        "runner": runner.for_side("heldout"),
        "policy": project.gate,
    }
    proposer = {"cases": dev, "runner": runner.for_side("dev"), "config": project.proposer}
    site = SandboxPaths.of(folder, heldout_file)
    return Parts(to_json(gate), to_json(proposer), access_warnings(runner, site))


def apply(session: Session, parts: Parts, *, again: bool) -> dict[str, Any]:
    applied: dict[str, Any] = session.call(
        "operator", "PUT", "/gate/v1/agents/{agent}", content=parts.gate, params={"again": again}
    )
    session.call("operator", "PUT", "/proposer/v1/agents/{agent}", content=parts.proposer)
    session.settle("operator", "gate", "ledger", "proposer")
    if applied["state"] != "unchanged":
        show(err, *parts.notes)
    if applied["state"] != "unchanged" and (repeats := applied["repeats"]):
        listed = ", ".join(repeats[:5]) + (", …" if len(repeats) > 5 else "")
        show(err, f"{len(repeats):,} held-out case(s) repeat dev cases, and are left out: {listed}")
    if applied["state"] != "unchanged" and (duplicates := applied["duplicates"]):
        show(
            err,
            f"{duplicates:,} held-out case(s) repeat the input of an earlier one. "
            "They do not widen what a verdict holds for.",
        )
    if applied["state"] == "pending":
        show(err, f"The controls have changed. The old ones hold until `terret approve {applied['change']}`.")
    if declined := applied["declined"]:
        show(err, f"These controls were declined ({declined}). `terret apply --again` asks once more.")
    return applied
