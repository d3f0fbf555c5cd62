"""Reading the held-out runs behind a verdict, on the record."""

import json
from collections.abc import Iterator
from enum import StrEnum
from textwrap import indent
from typing import Annotated, Any

import typer

from terret_cli.commands.base import AgentOption, Answer, command
from terret_cli.commands.gate.proposals import IdArgument, Json, path_of
from terret_cli.session import connect

app = typer.Typer()


class Outcome(StrEnum):
    fixed = "fixed"
    broken = "broken"


@command(app, panel="Auditing")
def inspect(
    id: IdArgument,
    reason: Annotated[str, typer.Option(help="Why, for the ledger. Quote no case in it.")],
    only: Annotated[Outcome | None, typer.Option(help="Read just the fixed or the broken cases.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many cases.")] = 0,
    limit: Annotated[int, typer.Option(min=1, max=100, help="Read at most this many cases.")] = 10,
    agent: AgentOption = None,
) -> Answer:
    """Read the held-out cases that a change broke or fixed. The ledger records each reading."""
    body = {"reason": reason, "only": only, "offset": offset, "limit": limit}
    with connect(agent) as session:
        found = session.post("inspector", f"{path_of(id)}/inspections", body)
        session.settle("inspector", "gate", "ledger")
    shown = [line for case in found["cases"] for line in _describe_case(case)]
    shown.append(f"Cases fixed by {id}: {found['fixed']:,}. Cases broken: {found['broken']:,}.")
    shown.append(
        f"The ledger has recorded that you read {len(found['cases']):,}. "
        "Reviewers of your later changes will be told."
    )
    if found["next"] is not None:
        shown.append(f"There is more: add --offset {found['next']}.")
    return Answer(found, shown)


def _describe_case(case: Json) -> Iterator[str]:
    slices = f" ({', '.join(case['slices'])})" if case["slices"] else ""
    yield f"── {case['outcome'].capitalize()}: {case['id']}{slices} ──"
    yield _labelled("Input", case["input"])
    if case["expected"] is not None:
        yield _labelled("Expected", case["expected"])
    for arm in ("baseline", "candidate"):
        version = case[arm]
        if version["runs"] > 1:
            yield f"The {arm} scores {version['score']:.2f} in {version['runs']:,} runs."
        for answer in version["answers"]:
            yield _labelled(f"{arm.capitalize()}, score {answer['score']:g}", answer["output"])
            if answer["error"]:
                yield _labelled("Its error", answer["error"])
    yield ""


def _labelled(label: str, value: Any) -> str:
    """Indented, so that a run's text cannot pass for a label."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{label}:\n{indent(text, '    ')}"
