"""A folder for what must survive a restore of the database. Replicas may share it."""

import fcntl
from collections.abc import Callable
from pathlib import Path

from terret.files import write_atomically


class CheckpointDir:
    """Holds the newest checkpoints, the names of erased events, and a copy of each live version."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes:
        """A file's content, which is empty if there is no such file."""
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            return b""

    def write(self, name: str, data: bytes, replaces: Callable[[bytes], bool] = lambda _: True) -> None:
        """Write a file whole and durably, unless it has other content that `replaces` says to keep."""
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with (self._folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            old = self.read(name)
            if not old or (old != data and replaces(old)):
                write_atomically(path, data)
