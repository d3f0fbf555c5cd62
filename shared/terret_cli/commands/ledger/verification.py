"""Proof: verifying, exporting and erasing entries."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from terret.errors import Invalid
from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.ledger.options import Since, Until
from terret_cli.session import connect

if TYPE_CHECKING:
    from terret.ledger.export import Finding

app = typer.Typer()


@command(app)
def verify(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="An export or an evidence pack, checked offline.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="A verifier key that you got earlier.")] = None,
    checkpoint: Annotated[Path | None, typer.Option(help="A checkpoint that you kept earlier.")] = None,
) -> Answer:
    """Check an export, or else the running ledger, and name the first bad entry."""
    from terret.ledger.export import Trust, verify_export
    from terret.ledger.pack import verify_pack

    trust = Trust.read(key, checkpoint)
    if folder is None:
        from terret_cli.auditing import verify_running

        with connect(audit=True) as session:
            return finding_answer(verify_running(session.api.ledger, trust), "The ledger")
    if not any((folder / name).exists() for name in ("entries.jsonl", "checkpoint")):
        raise Invalid(f"{folder} is not a folder with an entries.jsonl and a checkpoint. Unpack a ZIP first.")
    if (folder / "manifest").exists():
        return finding_answer(verify_pack(folder, trust), "The evidence pack")
    return finding_answer(verify_export(folder, trust), "The export")


@command(app)
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    start: Annotated[
        int, typer.Option(min=0, help="Resume from this entry: the `size` of the last export.")
    ] = 0,
) -> Answer:
    """Write every entry, with the checkpoint and key that verify them."""
    from terret_cli.auditing import write_export

    with connect(audit=True) as session:
        size = write_export(session.api.ledger, folder, start)
    return Answer({"folder": folder, "size": size}, [f"Wrote {size - start:,} entries to {folder}."])


@command(app)
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    agent: AgentOption = None,
    since: Since = None,
    until: Until = None,
) -> Answer:
    """Write a period's evidence pack: a page to print, CSV, and the entries and proofs that verify them."""
    from terret_cli.auditing import write_pack

    with connect(audit=True) as session:
        names = write_pack(session.api.ledger, folder, agent or None, since or None, until or None)
    line = f"Wrote the evidence pack. Open {folder / 'report.html'}, or run `terret ledger verify {folder}`."
    return Answer({"folder": folder, "files": names}, [line])


@command(app)
def erase(
    index: Annotated[int, typer.Argument(min=0, help="The entry, as `terret ledger log` numbers it.")],
    reason: Annotated[str, typer.Option(help="It is recorded, and can never be erased.")],
    ref: Annotated[str | None, typer.Option(help="A ticket.")] = None,
) -> Answer:
    """Erase an entry's body for good, on the record. Every proof still holds."""
    from terret.api.ledger import ErasureRequest

    request = ErasureRequest(reason=reason, ref=ref)
    with connect(audit=True) as session:
        erasure = session.api.ledger.erase(index, request)
    return Answer(erasure, [f"The body of entry {index} is erased. Entry {erasure.erased_by} records it."])


def finding_answer(finding: "Finding", subject: str) -> Answer:
    """The answer of a command that has verified something."""
    from terret_cli.render.verification import describe

    return Answer(asdict(finding), [*describe(finding, subject)], yes=finding.ok)
