"""Samples of the files that a program may read outside its snapshot, small enough to search at each apply."""

import contextlib
import os
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from terret_trials.suites.file_texts import COMPRESSED, UNPACKING_ERRORS, ZIP
from terret_trials.suites.records import SPREADSHEETS

MAX_ENTRIES = 100_000
# Tables and other files each have these two limits, so that a model's weights cannot crowd out a suite.
MAX_FILES = 2_000
MAX_BYTES = 8 * 2**20
PIECES = 4
TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", *SPREADSHEETS}


def samples(roots: Iterable[Path], skipped: Collection[Path]) -> Iterator[tuple[Path, bytes]]:
    """Files at or under `roots`, each whole or, where the limits do not allow that, in part."""
    entries = islice(_walk(roots, {str(path.resolve()) for path in skipped}), MAX_ENTRIES)
    files = [Path(name) for name, is_file in entries if is_file]
    # A file that is unlike its neighbours comes before the thousands of a corpus.
    alike = Counter((path.parent, path.suffix) for path in files)
    files.sort(key=lambda path: alike[path.parent, path.suffix])
    yield from _within_limits(path for path in files if _is_table(path))
    yield from _within_limits(path for path in files if not _is_table(path))


def _walk(roots: Iterable[Path], skipped: set[str]) -> Iterator[tuple[str, bool]]:
    """Each path and whether it is a plain file, shallowest first. A link grants a run nothing more."""
    folders: deque[str] = deque()
    for root in dict.fromkeys(os.path.realpath(root) for root in roots):
        if not any(Path(root).is_relative_to(path) for path in skipped):
            yield root, os.path.isfile(root)  # noqa: PTH113  (`Path.is_file` raises where access is denied)
            folders.append(root)
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.path not in skipped:
                    yield entry.path, entry.is_file(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)


def _is_table(path: Path) -> bool:
    return not TABLES.isdisjoint(suffix.lower() for suffix in path.suffixes)


def _within_limits(paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    """Smallest first, so that what a small file leaves of its share goes to the larger ones."""
    sizes = {}
    for path in islice(paths, MAX_FILES):
        with contextlib.suppress(OSError):
            sizes[path] = path.stat().st_size
    remaining = MAX_BYTES
    for done, path in enumerate(sorted(sizes, key=sizes.__getitem__)):
        try:
            data = _sample(path, sizes[path], remaining // (len(sizes) - done), remaining)
        except UNPACKING_ERRORS:
            continue  # A run cannot read it either.
        remaining -= len(data)
        yield path, data


def _sample(path: Path, size: int, share: int, remaining: int) -> bytes:
    with path.open("rb") as file:
        opening = file.read(len(ZIP))
        file.seek(0)
        if opening[:2] in COMPRESSED:
            with contextlib.suppress(*UNPACKING_ERRORS):
                return COMPRESSED[opening[:2]](file).read(share)
            file.seek(0)
        # A part of an archive cannot be unpacked.
        if size <= share or (opening == ZIP and size <= remaining):
            return file.read(size)
        length = share // PIECES // 2 * 2  # even, so that UTF-16 stays aligned
        pieces = []
        for number in range(PIECES):
            file.seek((size - length) * number // (PIECES - 1) // 2 * 2)
            pieces.append(file.read(length))
        return b"".join(pieces)
