"""Bringing a folder up to the live version, without losing anyone's edits."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from terret import harness, run_bits
from terret.api.gate.agents import FileHashes
from terret.errors import Refused, Unavailable
from terret_cli.api import Api
from terret_cli.console import err, short, show
from terret_cli.project import harness_files
from terret_trials.harness_source import HarnessSource

GATE_TIMEOUT_S: float = 20
"""A gate that hangs must not keep a rollback from the disk for longer."""


def _to_lf(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def _to_crlf(content: bytes) -> bytes:
    return _to_lf(content).replace(b"\n", b"\r\n")


LINE_END_CONVERSIONS: tuple[Callable[[bytes], bytes], ...] = (bytes, _to_lf, _to_crlf)
"""A file as it is, and as it may have been before git converted its line ends, which is nobody's edit."""


class Differences(NamedTuple):
    """How a folder differs from the live version."""

    digest: str
    """The live version's."""
    differing: list[str]
    """The live version's files that the folder lacks, or has with another content or run bit."""
    leftovers: list[str]
    """The files that only earlier versions had."""


def compare_with_live(api: Api, target: HarnessSource) -> Differences:
    """Find what a pull would change, and write nothing."""
    digest, files = _fetch_live(api, target)
    return Differences(digest, list(_differing(target.root, files)), _leftovers(api, target, files))


def pull_live(api: Api, target: HarnessSource, *, force: bool, copies_in: Path | None) -> Differences:
    """Write the live version and remove leftovers. Edits that were never proposed stop it, unless `force`.

    Only the gate can tell which files are edits. While it is down, what is replaced is kept in `copies_in`.
    """
    folder = target.root
    digest, files = _fetch_live(api, target)
    executable = run_bits.stated(files)
    differing = _differing(folder, files)
    try:
        leftovers = _leftovers(api, target, files)
        if not force:
            _refuse_to_lose_edits(api, folder, differing)
    except Unavailable as error:
        kept = "" if force else _keep_copies(folder, differing, copies_in)
        harness_files.write(folder, differing, executable)  # a rollback must not wait for the gate
        raise Unavailable(
            f"{short(digest)} is written, but earlier versions' files may remain. {kept}{error}"
        ) from None
    harness_files.remove(folder, leftovers)
    harness_files.write(folder, differing, executable)
    return Differences(digest, list(differing), leftovers)


def _fetch_live(api: Api, target: HarnessSource) -> tuple[str, dict[str, str]]:
    """The live version's digest, and those of its files that belong in the target.

    All later requests go to the gate, and get its time-out.
    """
    live = api.ledger.live()
    api.transport.timeout_s = GATE_TIMEOUT_S
    files = harness.check(live.files)
    outside = [path for path in run_bits.on_disk(files) if not target.covers(path)]
    if outside:
        show(err, f"These files of the live version match no pattern, and are left out: {', '.join(outside)}")
    return live.digest, {path: text for path, text in files.items() if path not in outside}


def _differing(folder: Path, files: Mapping[str, str]) -> dict[str, str]:
    on_disk = harness_files.read_existing(folder, files)
    executable = run_bits.stated(files)
    return {
        path: text
        for path, text in run_bits.on_disk(files).items()
        if on_disk.get(path) != text.encode()
        or (path in executable and executable[path] != run_bits.is_set(folder / path))
    }


def _leftovers(api: Api, target: HarnessSource, live: Mapping[str, str]) -> list[str]:
    """The files that are as an earlier version had them. Anything else may be someone's work."""
    folder = target.root
    if not folder.is_dir() or not any(folder.iterdir()):
        return []
    retired = api.gate.retired_files()
    inside = [path for path in retired if target.holds(folder / path)]
    on_disk = harness_files.read_existing(folder, (path for path in inside if path not in live))
    return [path for path, content in on_disk.items() if _is_among(content, retired[path])]


def _refuse_to_lose_edits(api: Api, folder: Path, paths: Iterable[str]) -> None:
    """A file may be replaced only if some recorded version has it, line ends aside."""
    on_disk = harness_files.read_existing(folder, paths)
    edited = list(on_disk)
    for convert in LINE_END_CONVERSIONS:
        if edited:
            hashes = {path: _sha256(convert(on_disk[path])) for path in edited}
            edited = api.gate.unrecorded_files(FileHashes(files=hashes))
    if edited:
        raise Refused(
            f"Nothing was written: {folder} has edits that were never proposed, in {', '.join(edited)}. "
            "Propose them or move them away first, or overwrite them with --force."
        )


def _keep_copies(folder: Path, paths: Iterable[str], parent: Path | None) -> str:
    """Copy the files that are about to be replaced, and say where."""
    on_disk = harness_files.read_existing(folder, paths)
    if not on_disk:
        return ""
    return f"The files that it replaced are kept in {harness_files.copy_aside(on_disk, parent)}. "


def _is_among(content: bytes, hashes: Collection[str]) -> bool:
    return any(_sha256(convert(content)) in hashes for convert in LINE_END_CONVERSIONS)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
