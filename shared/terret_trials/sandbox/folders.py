"""Putting folders back as they were, so that a run finds nothing of an earlier one."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

CLOCK_TICK_NS = 2 * 10**9
"""No file system's clock is coarser. A file is dated this far back, so that any write changes its date."""


class Stamp(NamedTuple):
    """What any change to a file alters. A folder's is only its mode, since its entries have their own."""

    mode: int
    inode: int = 0
    modified_ns: int = 0
    changed_ns: int = 0


class SavedFolders:
    """A record of some folders, with copies of their files. Nothing may write to them while it works."""

    def __init__(self, folders: Iterable[Path], scratch: Path) -> None:
        self._roots = [str(folder) for folder in folders]
        self._copies = Path(tempfile.mkdtemp(dir=scratch, prefix="saved"))
        self._stamps: dict[str, Stamp] = {}
        self._saved: dict[str, Path] = {}
        for number, (path, stamp) in enumerate(self._walk(self._roots)):
            if stat.S_ISREG(stamp.mode):
                dated = min(stamp.modified_ns, time.time_ns() - CLOCK_TICK_NS)
                os.utime(path, ns=(dated, dated))
            if stat.S_ISREG(stamp.mode) or stat.S_ISLNK(stamp.mode):
                self._saved[path] = self._copies / str(number)
                shutil.copyfile(path, self._saved[path], follow_symlinks=False)
            self._stamps[path] = _stamp(path)

    def __len__(self) -> int:
        return len(self._stamps)

    def are_unchanged(self) -> bool:
        """Whether the folders are as they were saved."""
        found = 0
        for path, stamp in self._walk(self._roots):
            if self._stamps.get(path) != stamp:
                return False
            found += 1
        return found == len(self._stamps)

    def restore(self) -> None:
        """Undo every change. A file is rewritten in place, since the template may have it open."""
        intact = set()
        for path, stamp in self._walk(self._roots):
            saved = self._stamps.get(path)
            if stamp == saved:
                intact.add(path)
            elif saved and stat.S_IFMT(stamp.mode) == stat.S_IFMT(saved.mode) and _can_mend(stamp, saved):
                Path(path).chmod(stat.S_IRWXU)
            else:
                remove(Path(path))
        for path, saved in self._stamps.items():
            if path not in intact:
                self._put_back(path, saved)
                self._stamps[path] = _stamp(path)

    def discard(self) -> None:
        """Remove the copies."""
        shutil.rmtree(self._copies, ignore_errors=True)

    def _put_back(self, path: str, saved: Stamp) -> None:
        if stat.S_ISDIR(saved.mode):
            Path(path).mkdir(exist_ok=True)
        elif path in self._saved:
            shutil.copyfile(self._saved[path], path, follow_symlinks=False)
            os.utime(path, ns=(saved.modified_ns, saved.modified_ns), follow_symlinks=False)
        else:
            raise OSError("A socket or a pipe cannot be put back.")
        if not stat.S_ISLNK(saved.mode):
            Path(path).chmod(stat.S_IMODE(saved.mode))

    def _walk(self, paths: Iterable[str]) -> Iterator[tuple[str, Stamp]]:
        """Each path and all beneath it, parents first. Links are not followed."""
        for path in paths:
            stamp = _stamp(path)
            yield path, stamp
            if stat.S_ISDIR(stamp.mode) and os.path.lexists(path):
                with os.scandir(path) as entries:
                    yield from self._walk(entry.path for entry in entries)


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _can_mend(found: Stamp, saved: Stamp) -> bool:
    """Another inode could be a hard link to a file elsewhere, which must not be written to."""
    return stat.S_ISDIR(found.mode) or (stat.S_ISREG(found.mode) and found.inode == saved.inode)


def _stamp(path: str) -> Stamp:
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        return Stamp(status.st_mode)
    return Stamp(status.st_mode, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
