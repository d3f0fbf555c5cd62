"""A project's `.terret` folder, through which commands and the embedded stack find each other."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from terret.errors import Invalid
from terret.projects import enclosing

NO_PROJECT = "There is no terret.toml here or above. Run `terret init DIR`, or set TERRET_URL."


class FileLock(NamedTuple):
    """A lock between processes. The kernel releases it when its holders are gone, however they went."""

    path: Path

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        """Wait for the lock, and hold it for the block."""
        with self.path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield

    def hold_until_exit(self) -> None:
        """Wait for the lock, and keep it for as long as this process or a fork of it lives."""
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666)
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def is_held(self) -> bool:
        """Whether anyone holds it now."""
        with self.path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


class StateFolder:
    """The paths and locks in `.terret`."""

    def __init__(self, project_folder: Path) -> None:
        folder = project_folder / ".terret"
        self.folder = folder
        self.local = folder / "local.json"
        """There while the stack is ready."""
        self.credentials = folder / "credentials.json"
        self.tokens = folder / "tokens" / "tokens.json"
        """Hashes alone, in a folder that every service may read."""
        self.last_applied = folder / "applied.toml"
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
    def near(cls, start: Path) -> Self:
        """That of the project around `start`. It reads no terret.toml, so a stack can always be stopped."""
        project_folder = enclosing(start)
        if project_folder is None:
            raise Invalid(NO_PROJECT)
        return cls(project_folder)

    @property
    def has_ledger(self) -> bool:
        """Whether a stack has ever been started here."""
        return (self.folder / "ledger").exists()

    def database(self, service: str) -> Path:
        """A service's SQLite file."""
        return self.folder / service / f"{service}.db"

    def create(self) -> None:
        """Make the folder if it is missing, private and ignored by git."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.tokens.parent.mkdir(exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")
