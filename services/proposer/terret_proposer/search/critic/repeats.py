"""Finds edits that repeat one which did not help, or which the gate did not accept."""

import difflib
from collections.abc import Callable, Iterable

from rapidfuzz import fuzz

from terret.api.proposer import Change, Edit, SetValue
from terret_proposer.domain.values import Attempt
from terret_proposer.search.critic.wording import NEGATION, stems

ALIKE = 80
"""The similarity, out of 100, from which one text rewords another."""


def find_repeat(
    edit: Edit, attempts: Iterable[Attempt], campaign: str, is_wording: Callable[[Change], bool]
) -> str | None:
    """An objection that names the earlier attempt which this edit repeats."""
    is_all_wording = all(map(is_wording, edit.changes))
    is_text = is_wording(edit.changes[0])
    for earlier in attempts:
        is_same = earlier.edit.id == edit.id
        if earlier.fate == "accepted" and is_same:
            return "It was accepted before, and then declined or rolled back."
        if earlier.fate == "refused" or (earlier.fate == "suspect" and not is_same):
            is_alike = _rewords(edit, earlier.edit) if is_text else _repeats_step(edit, earlier, campaign)
            if is_same or is_alike:
                return f"It is too like “{earlier.edit.summary}”, which the gate did not accept."
        if earlier.fate == "lost" and is_all_wording and not is_same and _rewords(edit, earlier.edit):
            return f"It rewords “{earlier.edit.summary}”, which did not help."
    return None


def _repeats_step(edit: Edit, refused: Attempt, campaign: str) -> bool:
    """Whether an edit moves a setting the way that a refused one did."""
    change = edit.changes[0]
    refused_change = refused.edit.changes[0]
    if (change.file, change.key) != (refused_change.file, refused_change.key):
        return False
    if change.new == refused_change.new:
        return True
    step = _numeric_step(change)
    refused_step = _numeric_step(refused_change)
    if step * refused_step <= 0:
        return False
    # Each try costs the gate an attempt, so a milder step the same way waits for another campaign.
    return abs(step) >= abs(refused_step) or refused.campaign == campaign


def _numeric_step(change: Change) -> float:
    if (
        isinstance(change, SetValue)
        and isinstance(change.old, int | float)
        and isinstance(change.new, int | float)
    ):
        return change.new - change.old
    return 0


def _rewords(edit: Edit, earlier: Edit) -> bool:
    if _places(edit) != _places(earlier):
        return False
    text = _added_text(edit)
    earlier_text = _added_text(earlier)
    if not (text and earlier_text):
        return False
    if bool(NEGATION.search(text)) != bool(NEGATION.search(earlier_text)):
        return False
    own_stems = stems(text)
    earlier_stems = stems(earlier_text)
    overlap = 200 * len(own_stems & earlier_stems) / max(len(own_stems) + len(earlier_stems), 6)
    return max(overlap + 10, fuzz.token_sort_ratio(text, earlier_text)) >= ALIKE


def _places(edit: Edit) -> set[object]:
    return {(change.file, change.key) for change in edit.changes}


def _added_text(edit: Edit) -> str:
    """The words that an edit brings in, in lower case."""
    added = []
    for change in edit.changes:
        if not isinstance(change.new, str):
            continue
        new_words = change.new.split()
        matcher = difflib.SequenceMatcher(None, str(change.old).split(), new_words)
        for action, _, _, start, end in matcher.get_opcodes():
            if action in ("insert", "replace"):
                added += new_words[start:end]
    return " ".join(added).lower()
