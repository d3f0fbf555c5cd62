"""The held-out cases that a change fixed or broke."""

from collections.abc import Iterator
from textwrap import indent

from terret.api.gate.inspections import InspectedCase, Inspection, VersionRuns
from terret_cli.console import as_text


def describe(inspection: Inspection) -> Iterator[str]:
    """Each case with both versions' answers, and what the ledger has recorded."""
    for case in inspection.cases:
        yield from _describe_case(case)
    yield f"Cases fixed by {inspection.change}: {inspection.fixed:,}. Cases broken: {inspection.broken:,}."
    yield (
        f"The ledger has recorded that you read {len(inspection.cases):,}. "
        "Reviewers of your later changes will be told."
    )
    if inspection.next is not None:
        yield f"There is more: add --offset {inspection.next}."


def _describe_case(case: InspectedCase) -> Iterator[str]:
    slices = f" ({', '.join(case.slices)})" if case.slices else ""
    yield f"── {case.outcome.capitalize()}: {case.id}{slices} ──"
    yield _labelled("Input", case.input)
    if case.expected is not None:
        yield _labelled("Expected", case.expected)
    yield from _describe_runs("baseline", case.baseline)
    yield from _describe_runs("candidate", case.candidate)
    yield ""


def _describe_runs(name: str, version: VersionRuns) -> Iterator[str]:
    if version.runs > 1:
        yield f"The {name} scores {version.score:.2f} in {version.runs:,} runs."
    for answer in version.answers:
        yield _labelled(f"{name.capitalize()}, score {answer.score:g}", answer.output)
        if answer.error:
            yield _labelled("Its error", answer.error)


def _labelled(label: str, value: object) -> str:
    """A value under its label. It is indented, so that a run's text cannot pass for a label."""
    return f"{label}:\n{indent(as_text(value), '    ')}"
