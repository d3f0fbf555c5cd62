"""The result of verifying a ledger, an export or an evidence pack."""

from collections.abc import Iterator

from terret.ledger.export import Finding


def describe(finding: Finding, subject: str) -> Iterator[str]:
    """What was found of the `subject`, such as "The export", and how far that can be trusted."""
    if not finding.ok:
        yield f"{subject} does not verify. {finding.error}"
        return
    cosigned = ", cosigned by the gate" if finding.witnessed else ""
    verdict = "verifies" if finding.anchored else "is consistent"
    yield f"{subject} {verdict}: {finding.size:,} entries under a signed checkpoint{cosigned}."
    if finding.start:
        yield f"It holds those from entry {finding.start} on."
    if not finding.complete:
        yield "A team's pack proves its entries. That none is left out is the ledger's signed word."
    elif scope := finding.scope:
        end = scope["until"] or "the checkpoint"
        if finding.open_since:
            end = f"the log's last entry, of {finding.open_since},"
        period = f"from {scope['since'] or 'the start'} to {end}"
        yield f"No governance entry of {scope['agent'] or 'any agent'} {period} is left out."
    if finding.erased:
        yield f"Bodies erased on the record: {finding.erased:,}."
    for index in finding.epochs:
        yield f"Entry {index} admits a loss of entries, and starts a new epoch."
    if not finding.anchored:
        anchors = "a --key" if finding.scope else "a --key or a --checkpoint"
        yield f"It is unanchored: give {anchors} that you kept, to show that it is the real one."
