"""Whether the project on disk holds the code, the held-out suite and the policy that the gate judges with."""

from typing import TYPE_CHECKING, Any, NamedTuple

from terret.errors import Invalid, Refused
from terret.projects import FILE
from terret_cli.session import Session

if TYPE_CHECKING:
    from terret_cli.project.config import Project

LISTED = 5
Outline = dict[str, Any]
"""One set of controls, as the gate describes it to this caller."""


class StaleCode(NamedTuple):
    changed: list[str]
    """The files, and the tables of terret.toml, that differ from the controls in force."""
    problem: str
    remedy: str


def check_code(session: Session) -> None:
    """Stop a command that would have a version judged or released on controls other than the project's."""
    if session.project_fault:
        raise session.project_fault
    if stale := _find_stale_code(session):
        raise Refused(f"{stale.problem} {stale.remedy}")


def diagnose_code(session: Session) -> StaleCode | None:
    """For commands that report: a project that cannot be compared is a finding too, and no error."""
    try:
        return _find_stale_code(session)
    except (Invalid, OSError) as error:
        problem = f"This project cannot be compared with what the gate judges with. {error}"
        return StaleCode([], problem, "Mend it, and run `terret apply`.")


def _find_stale_code(session: Session) -> StaleCode | None:
    """None where all that this caller may compare is the same, and outside the agent's project."""
    project = session.project
    if project is None or project.agent != session.agent:
        return None
    tables = {
        "runner": project.runner.model_dump(mode="json"),
        "policy": project.gate.model_dump(mode="json"),
        "editable": [rule.model_dump(mode="json") for rule in project.editable],
    }
    comparison = session.post("reviewer", "/gate/v1/agents/{agent}/controls/compare", tables)
    changed = _differences(project, comparison["in_force"])
    pending = comparison["pending"]
    if pending and not _differences(project, pending):
        # This finds the new files that only cases name, which no look at the project alone can.
        added = _files(pending).keys() - _files(comparison["in_force"]).keys()
        changed = changed or [f"{name} (new)" for name in sorted(added)]
        remedy = f"The change is applied and awaits review: run `terret approve {pending['change']}` first."
    else:
        remedy = _remedy_for_unapplied(project, comparison["declined"])
    if not changed:
        return None
    names = ", ".join(changed[:LISTED])
    if len(changed) > LISTED:
        names += f" and {len(changed) - LISTED:,} more"
    return StaleCode(changed, f"This project differs from what the gate judges with, in {names}.", remedy)


def _remedy_for_unapplied(project: "Project", declined: Outline | None) -> str:
    if declined and not _differences(project, declined):
        return (
            f"The change was declined ({declined['change']}). "
            "Undo it, or ask once more with `terret apply --again`."
        )
    return (
        "Run `terret apply`, and approve the change of the controls that it asks for. "
        "Or undo the edit, or update a checkout that is behind."
    )


def _differences(project: "Project", outline: Outline) -> list[str]:
    """How the project differs from one set of controls, as far as the gate's outline of them shows."""
    from terret_cli.project.suite_cache import SuiteCache, sha256

    cache = SuiteCache(project)
    changed = [f"{table} of {FILE}" for table in outline["differing_tables"]]
    held = _files(outline)
    for name, digest in held.items():
        path = project.folder / name
        if path.is_file():
            if sha256(path) != digest:
                changed.append(name)
        elif name in outline["code"] or cache.has_suites:  # files that cases name go with the suites
            changed.append(f"{name} (removed)")
    if outline["suite"] is None or not cache.has_suites:
        return changed
    added = [name for name in _runner_files(project) if name not in held]
    changed += [f"{name} (new)" for name in cache.without_leaks(added)]
    if cache.digest() != outline["suite"]:
        changed.append(f"the held-out suite ({project.suites.heldout}, less what {project.suites.dev} has)")
    return changed


def _files(outline: Outline) -> dict[str, str]:
    return {**outline["code"], **(outline["data"] or {})}


def _runner_files(project: "Project") -> list[str]:
    """The files that belong to the runner whatever the cases name."""
    from terret_trials.project_files import runner_files

    folder = project.folder.resolve()
    suites = [folder / project.suites.dev, folder / project.suites.heldout]
    paths = runner_files(folder, project.runner, folder / project.harness, suites, ())
    return [path.relative_to(folder).as_posix() for path in paths]
