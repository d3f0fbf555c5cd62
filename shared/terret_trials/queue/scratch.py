"""The folder in which a worker keeps its runs' files."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder for this worker's runs. It is locked while in use, so a killed worker's can be removed."""
    parent.mkdir(exist_ok=True)
    for old in parent.iterdir():
        with contextlib.suppress(OSError), _locked(old):
            if time.time() - old.stat().st_mtime > 5:  # a new one is not locked yet
                shutil.rmtree(old, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix="", ignore_cleanup_errors=True) as own,
        _locked(Path(own)),
    ):
        yield Path(own)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
