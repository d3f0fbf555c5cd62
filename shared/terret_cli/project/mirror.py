"""A path that always leads to one whole version: a link that is turned to each version's own folder."""

import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from terret import harness
from terret.errors import Invalid


class Mirror:
    def __init__(self, link: Path) -> None:
        self._link = Path(os.path.normpath(link.absolute()))
        self._store = self._link.parent / f".{self._link.name}.versions"

    def show(self, files: Mapping[str, str]) -> Path | None:
        """Turn the link to these files. Returns the folder that it led to before, if someone edited that.

        The version before stays, for a reader that is half way through. An edited one stays for good.
        """
        link = self._link
        previous = self._shown(files)
        folder = self._store / f"{_mark(files)}-{secrets.token_hex(4)}"
        harness.write(files, folder)
        turned = folder.with_suffix(".link")
        turned.symlink_to(folder.relative_to(link.parent))
        edited = previous if previous and _is_edited(previous) else None
        if link.exists() and not link.is_symlink():
            previous = folder.with_suffix(".before")
            link.rename(previous)
        turned.replace(link)
        for old in {*self._store.iterdir()} - {folder, previous}:
            if old.is_symlink():
                old.unlink()
            elif old.suffix == ".before" or not _is_edited(old):
                shutil.rmtree(old)
        return edited

    def _shown(self, files: Mapping[str, str]) -> Path | None:
        """The folder that the link leads to. Whatever else is in the link's place must be worth nothing."""
        link = self._link
        if link.is_symlink() and (target := link.parent / link.readlink()).parent == self._store:
            return target
        found = {path.relative_to(link).as_posix(): path for path in link.rglob("*") if not path.is_dir()}
        others = any(
            name not in files or path.read_bytes() != files[name].encode() for name, path in found.items()
        )
        if link.is_symlink() or link.is_file() or others:
            raise Invalid(f"--watch replaces {link} whole, and it holds files of its own. Name a new folder.")
        return None


def _mark(files: Mapping[str, str]) -> str:
    """What a version's folder is named by, so that an edit in it can be told later."""
    return harness.digest(files)[:12]


def _is_edited(folder: Path) -> bool:
    try:
        return not folder.name.startswith(_mark(harness.read(folder)))
    except Invalid:  # it holds something that no harness can
        return folder.exists()
