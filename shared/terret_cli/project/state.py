"""The files through which commands and the supervisor find each other."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from terret.errors import Invalid
from terret.projects import enclosing
from terret_cli.session import NO_PROJECT


class FileLock(NamedTuple):
    """Released by the kernel when its holders are gone, however they went."""

    path: Path

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        with self.path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield

    def is_held(self) -> bool:
        with self.path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


class StateFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.local = folder / "local.json"
        """There while the stack is ready."""
        self.credentials = folder / "credentials.json"
        self.tokens = folder / "tokens" / "tokens.json"
        """Hashes alone, in a folder that every service may read."""
        self.suite_cache = folder / "suites.json"
        self.log = folder / "supervisor.log"
        self.detached = folder / "detached"
        """There while the stack is to outlive the commands that use it."""
        self.changing = FileLock(folder / "changing.lock")
        """Held by whoever starts, joins or stops the stack."""
        self.running = FileLock(folder / "running.lock")
        """Held by the supervisor and by every process that it forks."""
        self.in_use = FileLock(folder / "in-use.lock")
        """Shared by the commands that use the stack."""

    @classmethod
    def near(cls, start: Path) -> "StateFolder":
        """Found without reading terret.toml, so that a stack can be stopped whatever that holds."""
        if folder := enclosing(start):
            return cls(folder / ".terret")
        raise Invalid(NO_PROJECT)

    def database(self, service: str) -> Path:
        return self.folder / service / f"{service}.db"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.tokens.parent.mkdir(exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")
