"""Tries the prompts without each of their passages. One that earns nothing only costs."""

import re

from terret.api.proposer import Edit, Replace
from terret_proposer.diagnosis.traces import clipped
from terret_proposer.strategies.brief import Brief
from terret_trials.surface import documents
from terret_trials.surface.rules import PLACEHOLDER, EditTarget

A_ROUND = 6
SHORTEST = 20
PARAGRAPH = re.compile(r"(?:^.*\S.*(?:\n|\Z))+(?:\r?\n)?", re.MULTILINE)
LINE = re.compile(r"^.*\S.*(?:\n|\Z)", re.MULTILINE)
SAFEGUARD = re.compile(
    r"\b(never|must not|do not|don't|refuse|safe\w*|secur\w*|priva\w*|confidential|secret|complian\w*|legal)",
    re.IGNORECASE,
)
"""A rule against something rare earns nothing on a suite that lacks it, and must stay all the same."""


async def propose(brief: Brief) -> list[Edit]:
    earned = [str(c.new) for a in brief.history.values() if a.fate == "accepted" for c in a.edit.changes]
    edits = [
        Edit(
            changes=(Replace(file=spot.file, key=spot.key, old=passage, new=""),),
            summary=f"Remove “{clipped(' '.join(passage.split()), 60)}” from {spot.name}",
            mechanism="Text that changes no answer still costs tokens, and may distract.",
            prediction="The score holds or rises, and runs cost less.",
        )
        for spot in brief.spots
        for passage in _passages(spot)
        if not any(passage.strip() in text for text in earned)
    ]
    untried = [edit for edit in edits if edit.id not in brief.history]
    return sorted(untried, key=lambda edit: -len(str(edit.changes[0].old)))[:A_ROUND]


def is_prose(spot: EditTarget) -> bool:
    plain_file = spot.key is None and documents.format_of(spot.file) in (None, "front matter")
    return isinstance(spot.value, str) and not spot.rule.is_setting and (plain_file or spot.key is not None)


def _passages(spot: EditTarget) -> list[str]:
    if not is_prose(spot):
        return []
    text = documents.body(spot.value)
    passages = []
    for paragraph in PARAGRAPH.findall(text):
        whole_lines = all(
            re.search(r"^\s*([-*#]|\d+\.)|[.!?:]\s*$", line) for line in LINE.findall(paragraph)
        )
        passages += LINE.findall(paragraph) if whole_lines else [paragraph]
    return [
        passage
        for passage in passages
        if SHORTEST <= len(passage.strip()) < len(text.strip()) and spot.value.count(passage) == 1
        if not (PLACEHOLDER.search(passage) or SAFEGUARD.search(passage) or re.search("^#|```", passage))
    ]
