"""Mines the cases that need a tool or a skill for the words that its description lacks."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import JsonValue

from terret.api.proposer import Edit, SetValue
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.keywords import KeywordSelector, words
from terret_proposer.strategies.vocabulary import Vocabulary
from terret_trials.suites.records import normalize_name
from terret_trials.surface import documents
from terret_trials.surface.documents import Key, values_if_valid
from terret_trials.surface.front_matter import SKILL_LIMITS

MAX_ADDED_CHARS = 300
"""The most that one edit adds to a description."""
WORD_COUNTS = (3, 12)
WEAKEST_TOOLS = 3


class Tool(NamedTuple):
    """A tool or a skill, where its description is, and how many characters that may grow by."""

    name: str
    file: str
    key: Key
    description: str
    room: int


async def propose(brief: Brief) -> list[Edit]:
    """Edits that add words of their requests to descriptions."""
    return await asyncio.to_thread(_mine, brief)


def tools_in(brief: Brief) -> list[Tool]:
    """The editable texts that have a name: beside them, above them, or as their own key."""
    paths = {target.file for target in brief.spots}
    parsed = {path: values_if_valid(path, brief.files[path]) or {} for path in paths}
    tools: dict[str, Tool] = {}
    for target in brief.spots:
        if target.rule.is_setting or target.rule.examples:
            continue
        values = parsed[target.file]
        keys = [key for key in values if key[-1:] == ("description",)] if target.key is None else [target.key]
        limit = (target.key and target.rule.max_chars) or SKILL_LIMITS["description"]
        for key in keys:
            text = values[key]
            if key and isinstance(text, str):
                name = _name(target.file, key, values)
                room = min(MAX_ADDED_CHARS, limit - len(text) - len(" ()"))
                tools.setdefault(normalize_name(name), Tool(name, target.file, key, text, room))
    return list(tools.values())


def _name(path: str, key: Key, values: Mapping[Key, object]) -> str:
    if key[-1] != "description":
        return str(key[-1])
    name = values.get((*key[:-1], "name"))
    if isinstance(name, str):
        return name
    if len(key) > 1:
        *_, parent_key, _ = key
        return str(parent_key)
    file = PurePosixPath(path)
    return file.parent.name or file.stem


def _mine(brief: Brief) -> list[Edit]:
    tools = tools_in(brief)
    if not tools:
        return []
    numbers = {normalize_name(tool.name): number for number, tool in enumerate(tools)}
    needs = _tool_needed_by_case(brief, numbers)
    missed = list(dict.fromkeys(run.case for run in brief.runs if run.score < 1 and run.case in needs))
    if not missed:
        return []
    selector = KeywordSelector([tool.description for tool in tools], _requests(brief, needs, numbers))
    fitted = selector.fit([tool.room for tool in tools])
    ranked = [selector.ranked_words(number) for number in range(len(tools))]
    # How the agent reads descriptions is unknown, so it is offered several amounts, and the race chooses.
    offers = [("the words that tell them apart", dict(enumerate(fitted)))]
    for count in WORD_COUNTS:
        top_words = {number: best[:count] for number, best in enumerate(ranked)}
        offers.append((f"up to {count} words of their requests", top_words))
    for number, _ in Counter(needs[case] for case in missed).most_common(WEAKEST_TOOLS):
        offers.append(("", {number: ranked[number][: max(WORD_COUNTS)]}))
    edits = []
    for what, offered in offers:
        additions = {tools[number]: added for number, added in offered.items()}
        edit = _edit(what, additions, [case for case in missed if needs[case] in offered])
        if edit:
            edits.append(edit)
    return edits


def _tool_needed_by_case(brief: Brief, numbers: Mapping[str, int]) -> dict[str, int]:
    """The number of the first tool that each case's expected answer names."""
    needs = {}
    for case in brief.cases.values():
        for name in map(normalize_name, _texts(case.expected)):
            if name in numbers:
                needs[case.id] = numbers[name]
                break
    return needs


def _requests(
    brief: Brief, needs: Mapping[str, int], numbers: Mapping[str, int]
) -> list[tuple[set[str], int]]:
    """Each case's common words and its tool. A word that is also an expected value would be a leak."""
    expected = {
        str(leaf).lower() for case in brief.cases.values() for _, leaf in documents.leaves(case.expected)
    }
    answers = {text for text in expected if normalize_name(text) not in numbers}
    allowed = Vocabulary(brief.cases.values()).common - answers
    requests = []
    for case, tool in needs.items():
        text = " ".join(_texts(brief.cases[case].input))
        requests.append((words(text) & allowed, tool))
    return requests


def _edit(what: str, additions: Mapping[Tool, Sequence[str]], missed: Sequence[str]) -> Edit | None:
    changes = {}
    for tool, added in additions.items():
        change = _change(tool, added)
        if change:
            changes[tool.name] = change
    if not changes:
        return None
    summary = f"Give {len(changes)} descriptions {what}"
    if len(changes) == 1:
        [name] = changes
        summary = f"Add words of its requests to {name}"
    return Edit(
        changes=tuple(changes.values()),
        summary=summary,
        mechanism="A tool is chosen by its description, and these lack the words that requests use.",
        weakness=f"{len(missed):,} surveyed cases missed the tool that they need",
        evidence=tuple(missed[:5]),
        prediction="More of them reach it.",
    )


def _change(tool: Tool, additions: Sequence[str]) -> SetValue | None:
    kept = list(additions)
    while kept and len(", ".join(kept)) > tool.room:
        kept.pop()
    if not kept:
        return None
    new = f"{tool.description.rstrip()} ({', '.join(sorted(kept))})"
    return SetValue(file=tool.file, key=tool.key, old=tool.description, new=new)


def _texts(value: JsonValue) -> Iterator[str]:
    return (leaf for _, leaf in documents.leaves(value) if isinstance(leaf, str))
