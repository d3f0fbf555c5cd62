"""The folder of `terret pull --watch`: a symbolic link that always leads to one whole version."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from terret import harness
from terret.errors import Invalid


class Mirror:
    """Writes each version into a folder of its own, and then points the link at it in one step."""

    def __init__(self, link: Path) -> None:
        self._link = Path(os.path.normpath(link.absolute()))
        self._versions = self._link.parent / f".{self._link.name}.versions"

    def update(self, files: Mapping[str, str]) -> Path | None:
        """Point the link at these files. Returns the folder that it led to before, if someone edited that.

        The version before stays, for a reader that is half way through. An edited one stays for good.
        """
        link = self._link
        previous = self._current_folder()
        if previous is None:
            self._check_replaceable(files)
        edited = previous if previous and _is_edited(previous) else None

        folder = self._versions / f"{_short_digest(files)}-{secrets.token_hex(4)}"
        harness.write(files, folder)
        new_link = folder.with_suffix(".link")
        new_link.symlink_to(folder.relative_to(link.parent))
        if link.exists() and not link.is_symlink():  # a link cannot replace a folder
            previous = folder.with_suffix(".before")
            link.rename(previous)
        new_link.replace(link)
        self._remove_old_versions(keep={folder, previous})
        return edited

    def _current_folder(self) -> Path | None:
        """The version's folder that the link leads to, unless it is no link of this mirror's."""
        if not self._link.is_symlink():
            return None
        target = self._link.parent / self._link.readlink()
        return target if target.parent == self._versions else None

    def _check_replaceable(self, files: Mapping[str, str]) -> None:
        """Refuse to replace anything but a folder whose files are all in this version."""
        link = self._link
        found = {path.relative_to(link).as_posix(): path for path in link.rglob("*") if not path.is_dir()}
        has_own_files = any(
            name not in files or path.read_bytes() != files[name].encode() for name, path in found.items()
        )
        if link.is_symlink() or link.is_file() or has_own_files:
            raise Invalid(f"--watch replaces {link} whole, and it holds files of its own. Name a new folder.")

    def _remove_old_versions(self, keep: set[Path | None]) -> None:
        for old in set(self._versions.iterdir()) - keep:
            if old.is_symlink():
                old.unlink()
            elif old.suffix == ".before" or not _is_edited(old):
                shutil.rmtree(old)


def _short_digest(files: Mapping[str, str]) -> str:
    """The start of a version's folder name, by which an edit in it can be told later."""
    return harness.digest(files)[:12]


def _is_edited(folder: Path) -> bool:
    if "-" not in folder.name:  # Terret 0.1 named it at random, so there is no digest to compare with
        return False
    try:
        return not folder.name.startswith(_short_digest(harness.read(folder)))
    except Invalid:  # it holds something that no harness can
        return folder.exists()
