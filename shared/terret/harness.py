"""A harness: the text files that steer an agent. A version is named by the digest of its files."""

import difflib
import hashlib
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from terret import run_bits
from terret.errors import Invalid, TooLarge

MAX_BYTES = 8 * 2**20
MAX_FILES = 2_000
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1_024

# Left beside a harness by tools and operating systems; never part of it.
IGNORED_NAMES = frozenset({".git", ".DS_Store", "Thumbs.db", "__pycache__"})


def check(files: Mapping[str, str]) -> dict[str, str]:
    """Return the files in order of path, or refuse by name what could not be written out safely."""
    if not files:
        raise Invalid("A harness needs at least one file.")
    if len(files) > MAX_FILES:
        raise TooLarge(f"The harness has {len(files):,} files; the limit is {MAX_FILES:,}.")
    for path, text in files.items():
        _check_path(path)
        for parent in PurePosixPath(path).parents:
            if str(parent) in files:
                raise Invalid(f"The harness has {str(parent)!r} both as a file and as a folder.")
        if re.search("[\0\ud800-\udfff]", text):
            raise Invalid(f"The harness file {path!r} is binary. A harness holds UTF-8 text only.")
    _check_size(sum(len(text.encode()) for text in files.values()))
    return dict(sorted(files.items()))


Files = Annotated[dict[str, str], AfterValidator(check)]
"""Path to text. As a field of a model, it admits only a sound harness."""


def digest(files: Mapping[str, str]) -> str:
    """SHA-256 of what `sha256sum` prints for the files, in order of path."""
    listing = "".join(
        f"{hashlib.sha256(files[path].encode()).hexdigest()}  {path}\n" for path in sorted(files)
    )
    return hashlib.sha256(listing.encode()).hexdigest()


def read(folder: Path) -> dict[str, str]:
    """Read a harness byte for byte, line ends included."""
    if not folder.is_dir():
        raise Invalid(f"The harness folder {folder} does not exist.")
    return read_files(folder, list(walk(folder)))


def read_files(folder: Path, paths: Sequence[Path]) -> dict[str, str]:
    """Read some of a folder's files as a harness, with their run bits."""
    _check_size(sum(path.stat().st_size for path in paths))
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    files = {name: _read_text(path) for name, path in named.items()}
    executable = {name for name, path in named.items() if run_bits.is_set(path)}
    return check(run_bits.record(files, executable))


def write(files: Mapping[str, str], folder: Path) -> None:
    """Write a harness's files into a folder, byte for byte and with their run bits."""
    for path, text in run_bits.on_disk(files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    for path, executable in run_bits.stated(files).items():
        run_bits.change(folder / path, executable)


def walk(folder: Path) -> Iterator[Path]:
    """The files in and under a folder, in order. Links and devices are refused."""
    for path in sorted(folder.iterdir()):
        if path.name in IGNORED_NAMES:
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise Invalid(f"{path} is a link or a device. A harness holds plain files only.")
        if path.is_dir():
            yield from walk(path)
        else:
            yield path


def changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The paths that were added, removed or edited."""
    return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))


def diff(old: Mapping[str, str], new: Mapping[str, str], prefix: str = "") -> str:
    """A patch that `git apply` takes, with `prefix` before each path."""
    lines = []
    for path in changed(old, new):
        for line in _file_diff(prefix + path, old.get(path), new.get(path)):
            lines.append(line)
            if not line.endswith("\n"):
                lines.append("\n\\ No newline at end of file\n")
    return "".join(lines)


def _file_diff(path: str, old: str | None, new: str | None) -> Iterator[str]:
    yield f"diff --git a/{path} b/{path}\n"
    if old is None or new is None:
        yield f"{'new' if old is None else 'deleted'} file mode 100644\n"
    yield from difflib.unified_diff(
        _lines(old or ""),
        _lines(new or ""),
        "/dev/null" if old is None else f"a/{path}",
        "/dev/null" if new is None else f"b/{path}",
    )


def _lines(text: str) -> list[str]:
    """A text's lines. Unlike `splitlines`, it breaks only where git does."""
    return io.StringIO(text, newline="\n").readlines()


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise Invalid(f"{path} is binary or in another encoding. A harness holds UTF-8 text only.") from None


def _check_path(path: str) -> None:
    parts = path.split("/")
    if re.search("[\\\\\0-\x1f\x7f\ud800-\udfff]", path) or {"", ".", "..", *IGNORED_NAMES} & set(parts):
        raise Invalid(f"The harness path {path!r} is not a plain path inside the harness.")
    if len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise TooLarge(f"The harness path {path[:60]!r}… is too long.")


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The harness is {size / 2**20:.1f} MiB; the limit is {MAX_BYTES // 2**20} MiB.")
