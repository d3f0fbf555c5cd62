"""Mines the cases that need a tool or a skill for the words that its description lacks."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import JsonValue

from terret.api.proposer import Edit, SetValue
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.keywords import Lexicon, words
from terret_trials.suites.records import normalize_name
from terret_trials.surface import documents
from terret_trials.surface.documents import Key, values_if_valid
from terret_trials.surface.front_matter import SKILL_LIMITS

ROOM = 300
"""The most that one edit adds to a description."""
DOSES = (3, 12)
SINGLES = 3


class Tool(NamedTuple):
    name: str
    file: str
    key: Key
    description: str
    room: int


async def propose(brief: Brief) -> list[Edit]:
    return await asyncio.to_thread(_mine, brief)


def tools_in(brief: Brief) -> list[Tool]:
    """The editable texts that have a name: beside them, above them, or as their own key."""
    parsed = {
        path: values_if_valid(path, brief.files[path]) or {} for path in {spot.file for spot in brief.spots}
    }
    found: dict[str, Tool] = {}
    for spot in brief.spots:
        values = parsed[spot.file]
        inside = [key for key in values if key[-1:] == ("description",)] if spot.key is None else [spot.key]
        for key in inside:
            if not spot.rule.is_setting and isinstance(text := values[key], str) and key:
                name = _name(spot.file, key, values)
                limit = (spot.key and spot.rule.max_chars) or SKILL_LIMITS["description"]
                found.setdefault(
                    normalize_name(name), Tool(name, spot.file, key, text, min(ROOM, limit - len(text) - 3))
                )
    return list(found.values())


def _name(path: str, key: Key, values: Mapping[Key, object]) -> str:
    if key[-1] != "description":
        return str(key[-1])
    if isinstance(name := values.get((*key[:-1], "name")), str):
        return name
    return str(key[-2]) if len(key) > 1 else PurePosixPath(path).parent.name or PurePosixPath(path).stem


def _mine(brief: Brief) -> list[Edit]:
    tools = tools_in(brief)
    numbers = {normalize_name(tool.name): number for number, tool in enumerate(tools)}
    needs = {
        case.id: needed
        for case in (brief.cases.values() if tools else ())
        if (
            needed := next(
                (numbers[n] for n in map(normalize_name, _texts(case.expected)) if n in numbers), None
            )
        )
        is not None
    }
    missed = list(dict.fromkeys(run.case for run in brief.runs if run.score < 1 and run.case in needs))
    if not missed:
        return []
    # A word that is also an expected value, such as an argument of the call, would be a leak.
    expected = (
        str(leaf).lower() for case in brief.cases.values() for _, leaf in documents.leaves(case.expected)
    )
    answers = {text for text in expected if normalize_name(text) not in numbers}
    requests = [
        (words(" ".join(_texts(brief.cases[case].input))) - answers, tool) for case, tool in needs.items()
    ]
    lexicon = Lexicon([tool.description for tool in tools], requests)
    fitted = lexicon.fit([tool.room for tool in tools])
    telling = [lexicon.telling(number) for number in range(len(tools))]
    # How the agent reads descriptions is unknown, so it is offered several doses, and the race chooses.
    offers = [("the words that tell them apart", dict(enumerate(fitted)))]
    offers += [(f"up to {n} words of their requests", dict(enumerate(w[:n] for w in telling))) for n in DOSES]
    weakest = Counter(needs[case] for case in missed).most_common(SINGLES)
    offers += [("", {number: telling[number][: DOSES[-1]]}) for number, _ in weakest]
    edits = (
        _edit(what, {tools[n]: some for n, some in more.items()}, [c for c in missed if needs[c] in more])
        for what, more in offers
    )
    return [edit for edit in edits if edit]


def _edit(what: str, more: Mapping[Tool, Sequence[str]], missed: Sequence[str]) -> Edit | None:
    changes = {tool: change for tool, some in more.items() if (change := _change(tool, some))}
    if not changes:
        return None
    only = next(iter(changes)).name if len(changes) == 1 else None
    return Edit(
        changes=tuple(changes.values()),
        summary=f"Add words of its requests to {only}"
        if only
        else f"Give {len(changes)} descriptions {what}",
        mechanism="A tool is chosen by its description, and these lack the words that requests use.",
        weakness=f"{len(missed):,} surveyed cases missed the tool that they need",
        evidence=tuple(missed[:5]),
        prediction="More of them reach it.",
    )


def _change(tool: Tool, more: Sequence[str]) -> SetValue | None:
    kept = list(more)
    while kept and len(", ".join(kept)) > tool.room:
        kept.pop()
    if not kept:
        return None
    new = f"{tool.description.rstrip()} ({', '.join(sorted(kept))})"
    return SetValue(file=tool.file, key=tool.key, old=tool.description, new=new)


def _texts(value: JsonValue) -> Iterator[str]:
    return (leaf for _, leaf in documents.leaves(value) if isinstance(leaf, str))
