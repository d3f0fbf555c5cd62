"""The live harness, as files."""

import hashlib
import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from terret.errors import Invalid, Refused, Unavailable
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.gate.proposals import GATE, OptionalFolderArgument, project_harness
from terret_cli.render.console import err, short, show
from terret_cli.session import Session, connect

app = typer.Typer()
GATE_TIMEOUT_S = 20
"""A gate that hangs must not keep a rollback from the disk for longer."""


@command(app, panel="Agents")
def pull(
    folder: OptionalFolderArgument = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail where the files differ.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep following the live version, and swap each one in whole.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edits that were never proposed.")] = False,
    agent: AgentOption = None,
) -> Answer:
    """Write the live harness's files, and remove those that earlier versions left. Other files stay."""
    from terret import harness

    if check and watch:
        raise Invalid("Give --check or --watch, but not both.")
    if watch and folder is None:
        raise Invalid(
            "--watch turns DIR into a link. Name a folder for it, apart from the project's harness."
        )
    with connect(agent) as session:
        folder = folder or project_harness(session)
        if watch:
            return _watch(session.agent, folder)
        live = session.get("agent", "/ledger/v1/agents/{agent}/live")
        digest = live["digest"]
        files = harness.check(live["files"])
        differing = {path: text for path, text in files.items() if _read(folder / path) != text.encode()}
        session.timeout_s = GATE_TIMEOUT_S
        try:
            leftovers = _leftovers(session, folder, files)
            if not (check or force):
                _refuse_to_lose_edits(session, folder, differing)
        except Unavailable as error:
            if check:
                raise
            kept = "" if force else _keep_copies(session, folder, differing)
            _write(folder, differing)  # a rollback must not wait for the gate
            raise Unavailable(
                f"{short(digest)} is written, but earlier versions' files may remain. {kept}{error}"
            ) from None
    data = {"digest": digest, "differing": list(differing), "leftovers": leftovers}
    if check:
        faults = [f"  {path} {'differs' if (folder / path).exists() else 'is missing'}" for path in differing]
        faults += [f"  {path} is left from an earlier version" for path in leftovers]
        said = f"{folder} {'does not hold' if faults else 'holds'} the live version, {short(digest)}."
        return Answer(data, [said, *faults], yes=not faults)
    _remove(folder, leftovers)
    _write(folder, differing)
    changes = [*(f"  wrote {path}" for path in differing), *(f"  removed {path}" for path in leftovers)]
    return Answer(data, [f"{folder} holds the live version, {short(digest)}.", *changes])


def _refuse_to_lose_edits(session: Session, folder: Path, paths: Iterable[str]) -> None:
    """A file may be replaced only if some recorded version has it, byte for byte."""
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in _existing(folder, paths).items()}
    if not hashes:
        return
    if edited := session.post("agent", f"{GATE}/files/unrecorded", {"files": hashes}):
        raise Refused(
            f"Nothing was written: {folder} has edits that were never proposed, in {', '.join(edited)}. "
            "Propose them or move them away first, or overwrite them with --force."
        )


def _keep_copies(session: Session, folder: Path, paths: Iterable[str]) -> str:
    """Copy the files that are about to be replaced, and say where. Only the gate can tell which are edits."""
    existing = _existing(folder, paths)
    if not existing:
        return ""
    state = session.project.state if session.project and not session.is_remote else None
    copies = Path(tempfile.mkdtemp(prefix="terret-replaced-", dir=state))
    for path, data in existing.items():
        (copies / path).parent.mkdir(parents=True, exist_ok=True)
        (copies / path).write_bytes(data)
    return f"The files that it replaced are kept in {copies}. "


def _existing(folder: Path, paths: Iterable[str]) -> dict[str, bytes]:
    return {path: (folder / path).read_bytes() for path in paths if (folder / path).is_file()}


def _watch(agent: str, folder: Path) -> Answer:
    from terret import Client
    from terret_cli.project.mirror import Mirror

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    mirror, digest = Mirror(folder), None
    with suppress(KeyboardInterrupt), Client(agent) as client:
        while True:
            if (live := client.harness()).digest != digest:
                if edited := mirror.show(live.files):
                    show(err, f"{folder} had edits, which are kept in {edited}.")
                show(err, f"{folder} holds the live version, {short(digest := live.digest)}.")
            time.sleep(0.25)
    return Answer({"digest": digest}, ["Stopped."])


def _leftovers(session: Session, folder: Path, live: Mapping[str, str]) -> list[str]:
    """Files that are, byte for byte, as an earlier version had them. Anything else may be someone's work."""
    if not folder.is_dir() or not any(folder.iterdir()):
        return []
    return [
        path
        for path, hashes in session.get("agent", f"{GATE}/retired").items()
        if path not in live
        and (folder / path).resolve().is_relative_to(folder.resolve())
        and (data := _read(folder / path)) is not None
        and hashlib.sha256(data).hexdigest() in hashes
    ]


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _remove(folder: Path, paths: Iterable[str]) -> None:
    for path in paths:
        (folder / path).unlink()
        with suppress(OSError):  # the folder has other files
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()


def _write(folder: Path, files: Mapping[str, str]) -> None:
    """Each file is swapped in whole, so that an agent never reads half of one."""
    for target in (folder / path for path in files):
        if target.is_dir():
            raise Invalid(f"{target} is a folder, where the live version has a file. Move it away.")
        if clash := next((parent for parent in target.parents if parent.is_file()), None):
            raise Invalid(f"{clash} is a file, where the live version needs a folder. Move it away.")
    for path, text in files.items():
        (target := folder / path).parent.mkdir(parents=True, exist_ok=True)
        (draft := target.with_name(f".terret-{secrets.token_hex(8)}")).write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
