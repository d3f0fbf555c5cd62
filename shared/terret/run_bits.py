"""Which of a harness's files are executable.

A version is its files' text, so that must hold the answer: a file that begins with `#!` is executable, and no
other is. A version that has exceptions lists them in one more file, which is never written to disk.
"""

import stat
from collections.abc import Collection, Mapping
from pathlib import Path

FILE = ".terret-run-bits"
"""A line for each exception: `+x PATH` or `-x PATH`."""


def record(files: Mapping[str, str], executable: Collection[str]) -> dict[str, str]:
    """The files, with the list of exceptions if they need one."""
    files = on_disk(files)
    lines = [
        f"{'+x' if path in executable else '-x'} {path}\n"
        for path in sorted(files)
        if (path in executable) != files[path].startswith("#!")
    ]
    return files | {FILE: "".join(lines)} if lines else files


def on_disk(files: Mapping[str, str]) -> dict[str, str]:
    """A version's files, less the list of exceptions."""
    return {path: text for path, text in files.items() if path != FILE}


def stated(files: Mapping[str, str]) -> dict[str, bool]:
    """Whether each script and each exception is executable. Any other file is written as a plain one."""
    bits = {path: True for path, text in files.items() if text.startswith("#!")}
    for line in files.get(FILE, "").split("\n"):
        sign, _, path = line.partition(" ")
        if path in files:
            bits[path] = sign == "+x"
    bits.pop(FILE, None)
    return bits


def is_set(path: Path) -> bool:
    """Whether a file is executable, by the bit that git goes by."""
    return bool(path.stat().st_mode & stat.S_IXUSR)


def change(path: Path, executable: bool) -> None:
    """Make a file executable for all who can read it, or for nobody."""
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | (mode & 0o444) >> 2 if executable else mode & ~0o111)
