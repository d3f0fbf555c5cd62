"""What forks of one process would have in common, and how each is kept apart."""

# ruff: noqa: TID252
from __future__ import annotations

import contextlib
import gc
import os
import stat
import sys
from pathlib import Path
from typing import Any

from .reaping import IS_LINUX, has_children

FORK_SAFE_THREADS = ("jemalloc_bg_thd",)
GENERATORS = (("random", "Random"), ("numpy.random", "BitGenerator"))


class InheritedState:
    """The open files and random generators that imports left in the template."""

    def __init__(self, own: set[int]) -> None:
        self._own = own
        self._offsets: dict[int, int] = {}
        self._generators: list[Any] = []

    def survey(self) -> str | None:
        """Take stock after an import. Gives any reason why forks would not be independent."""
        gc.collect()
        self.find_generators()
        if not IS_LINUX:
            return "this system's libraries do not survive a fork"
        if has_children():
            return "its import starts a process"
        if _has_threads():
            return "its import starts a thread"
        if _has_shared_memory():
            return "its import makes shared memory"
        return self._survey_descriptors()

    def find_generators(self) -> None:
        """Note the random generators that were made since this was last called."""
        imported = [(module, name) for module, name in GENERATORS if module in sys.modules]
        kinds = tuple(getattr(sys.modules[module], name) for module, name in imported)
        self._generators += [found for found in gc.get_objects() if issubclass(type(found), kinds)]
        gc.freeze()  # which also keeps a collection in a fork from copying every page

    def rewind(self) -> bool:
        """Put each open file back where the import left it. False if a run has deleted or replaced one."""
        for descriptor, offset in self._offsets.items():
            if not os.fstat(descriptor).st_nlink:
                return False
            os.lseek(descriptor, offset, os.SEEK_SET)
        return True

    def reseed(self) -> None:
        """Give each generator a fresh seed, or every run would repeat the same draws."""
        for generator in self._generators:
            seed = int.from_bytes(os.urandom(16), "big")
            if hasattr(generator, "random_raw"):
                generator.state = type(generator)(seed).state
            else:
                generator.seed(seed)
        if hasattr(sys.modules.get("torch"), "default_generator"):
            sys.modules["torch"].default_generator.seed()

    def _survey_descriptors(self) -> str | None:
        for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - self._own:
            try:
                status = os.fstat(descriptor)
            except OSError:  # the listing's own
                continue
            if stat.S_ISCHR(status.st_mode) or stat.S_ISDIR(status.st_mode) or _is_output(status):
                continue
            if not stat.S_ISREG(status.st_mode) or not status.st_nlink:
                return "its import leaves a connection, a pipe, an event loop or an unnamed file open"
            if " WRITE " in Path(f"/proc/self/fdinfo/{descriptor}").read_text():
                return "its import keeps a file locked"
            self._offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
        return None


def _is_output(status: os.stat_result) -> bool:
    return os.path.samestat(status, os.fstat(2))


def _has_threads() -> bool:
    """Whether threads remain after a fork, for which some libraries, such as OpenBLAS, stop their own."""
    if not _other_threads():
        return False
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    return bool(_other_threads())


def _other_threads() -> list[str]:
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            if int(thread.name) != os.getpid():
                names.append((thread / "comm").read_text(errors="replace").strip())
    return [name for name in names if name not in FORK_SAFE_THREADS]


def _has_shared_memory() -> bool:
    mappings = [line.split() for line in Path("/proc/self/maps").read_bytes().splitlines()]
    return any(fields[1] == b"rw-s" and fields[-1] == b"(deleted)" for fields in mappings)
