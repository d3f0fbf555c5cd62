"""A harness folder on disk: reading one to propose, and writing the live version into one."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from terret import run_bits
from terret.errors import Invalid
from terret.files import write_atomically
from terret.projects import enclosing
from terret_cli.project.config import load_or_last_applied
from terret_trials.harness_source import HarnessSource


def read_to_submit(source: HarnessSource) -> dict[str, str]:
    """Read a harness. It goes to the ledger and the proposer, so the held-out suite must not be in it."""
    project_folder = enclosing(Path.cwd())
    if project_folder:
        project, _ = load_or_last_applied(project_folder)
        if source.holds(project.heldout_file):
            raise Invalid(f"{source} holds the held-out suite. Name the harness's own folder.")
    return source.read()


def read_existing(folder: Path, paths: Iterable[str]) -> dict[str, bytes]:
    """The content of those paths that are files."""
    return {path: (folder / path).read_bytes() for path in paths if (folder / path).is_file()}


def copy_aside(files: Mapping[str, bytes], parent: Path | None) -> Path:
    """Write files into a new private folder in `parent`, or else among the temporary files."""
    copies = Path(tempfile.mkdtemp(prefix="terret-replaced-", dir=parent))
    for path, content in files.items():
        (copies / path).parent.mkdir(parents=True, exist_ok=True)
        (copies / path).write_bytes(content)
    return copies


def remove(folder: Path, paths: Iterable[str]) -> None:
    """Remove files, and the folders that this leaves empty."""
    for path in paths:
        (folder / path).unlink()
        with suppress(OSError):  # the folder has other files
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()


def write(folder: Path, files: Mapping[str, str], executable: Mapping[str, bool]) -> None:
    """Write each file atomically, so that an agent never reads half of one, and set the stated run bits."""
    for path in files:
        _check_can_write(folder / path)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / path, text.encode())
        if path in executable:
            run_bits.change(folder / path, executable[path])


def _check_can_write(target: Path) -> None:
    if target.is_dir():
        raise Invalid(f"{target} is a folder, where the live version has a file. Move it away.")
    for parent in target.parents:
        if parent.is_file():
            raise Invalid(f"{parent} is a file, where the live version needs a folder. Move it away.")
