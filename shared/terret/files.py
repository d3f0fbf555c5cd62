"""Writing files so that no reader ever sees half of one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_writer(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step when the block ends, and is removed if the block fails.

    It keeps the mode of the file that it replaces. One that is `private` is never readable by others.
    """
    draft = path.with_name(f".terret-{secrets.token_hex(8)}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if path.exists() and not private:
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """Replace a file's content in one step."""
    with atomic_writer(path, private=private) as file:
        file.write(data)
