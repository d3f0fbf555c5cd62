"""Tries the prompts without each of their passages. One that earns nothing only costs."""

import re

from terret.api.proposer import Edit, Replace
from terret_proposer.diagnosis.traces import clipped
from terret_proposer.strategies.brief import Brief, accepted_changes
from terret_trials.surface import documents
from terret_trials.surface.rules import PLACEHOLDER, EditTarget

EDITS_PER_ROUND = 6
SHORTEST_PASSAGE = 20
PARAGRAPH = re.compile(r"(?:^.*\S.*(?:\n|\Z))+(?:\r?\n)?", re.MULTILINE)
LINE = re.compile(r"^.*\S.*(?:\n|\Z)", re.MULTILINE)
SAFEGUARD = re.compile(
    r"\b(never|must not|do not|don't|refuse|safe\w*|secur\w*|priva\w*|confidential|secret|complian\w*|legal)",
    re.IGNORECASE,
)
"""A rule against something rare earns nothing on a suite that lacks it, and must stay all the same."""


async def propose(brief: Brief) -> list[Edit]:
    """Edits that each remove one passage, the longest first."""
    accepted_texts = [str(change.new) for change in accepted_changes(brief)]
    edits = [
        Edit(
            changes=(Replace(file=target.file, key=target.key, old=passage, new=""),),
            summary=f"Remove “{clipped(' '.join(passage.split()), 60)}” from {target.name}",
            mechanism="Text that changes no answer still costs tokens, and may distract.",
            prediction="The score holds or rises, and runs cost less.",
        )
        for target in brief.spots
        for passage in _passages(target)
        if not any(passage.strip() in text for text in accepted_texts)
    ]
    untried = [edit for edit in edits if edit.id not in brief.history]
    return sorted(untried, key=lambda edit: -len(str(edit.changes[0].old)))[:EDITS_PER_ROUND]


def is_prose(target: EditTarget) -> bool:
    """Whether a target is free text, as opposed to a setting or a structured file."""
    plain_file = target.key is None and documents.format_of(target.file) in (None, "front matter")
    return (
        isinstance(target.value, str)
        and not (target.rule.is_setting or target.rule.examples)
        and (plain_file or target.key is not None)
    )


def _passages(target: EditTarget) -> list[str]:
    if not is_prose(target):
        return []
    text = documents.body(target.value)
    passages = []
    for paragraph in PARAGRAPH.findall(text):
        whole_lines = all(
            re.search(r"^\s*([-*#]|\d+\.)|[.!?:]\s*$", line) for line in LINE.findall(paragraph)
        )
        passages += LINE.findall(paragraph) if whole_lines else [paragraph]
    return [
        passage
        for passage in passages
        if SHORTEST_PASSAGE <= len(passage.strip()) < len(text.strip()) and target.value.count(passage) == 1
        if not (PLACEHOLDER.search(passage) or SAFEGUARD.search(passage) or re.search("^#|```", passage))
    ]
