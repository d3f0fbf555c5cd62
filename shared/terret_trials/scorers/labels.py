"""Which one of a suite's labels an output gives, so that naming several earns nothing."""

import re
from collections.abc import Sequence

from terret_trials.scorers.mentions import CONTEXT_CHARS, NUMBER, Mention, folded_answer, is_negated, mentions
from terret_trials.suites.cases import Case

MAX_LABELS = 1_000
CASES_PER_LABEL = 2
"""A suite has labels where its expected answers recur at least this often on average."""

STATED = re.compile(
    r"(?i)(?:answer|choice|boxed|label|intent|category|class|classification|verdict|sentiment)"
    r"(?: is| would be)?(?:\W{1,8}option)?\W{1,8}\Z"
)
SENTENCE_START = re.compile(r"(?:\A|[.!?\n])[\W\d]*\Z")
CLAUSE_END = re.compile(r"[ *_\"']*(?:[.,;:!)\n]|- |\Z)")
LIST_SEPARATOR = re.compile(r"(?i)[\W\d]*(?:(?:or|and)\W+)?")


def suite_labels(cases: Sequence[Case]) -> tuple[str, ...]:
    """The labels that a suite's cases choose from, or none where its expected answers are free text."""
    texts = [case.expected for case in cases if isinstance(case.expected, str)]
    answers = {folded_answer(text) for text in set(texts)}
    if len(answers) > min(MAX_LABELS, len(texts) / CASES_PER_LABEL):
        return ()
    return tuple(sorted(answer for answer in answers if len(answer) > 1 and not NUMBER.fullmatch(answer)))


def label_mentions(text: str, labels: Sequence[str]) -> list[Mention]:
    """The mentions of labels in order, less those inside a longer label's."""
    found = [mention for label in labels for mention in mentions(text, label)]
    found.sort(key=lambda mention: (mention.start, -mention.end))
    outermost: list[Mention] = []
    for mention in found:
        if not outermost or mention.end > outermost[-1].end:
            outermost.append(mention)
    return outermost


def chosen_label(text: str, found: Sequence[Mention]) -> str | None:
    """The one label that the text gives: the last that it states, the only one, or the only one set apart."""
    affirmed = [mention for mention in found if not is_negated(text, mention)]
    stated = [mention for mention in affirmed if _follows(STATED, text, mention)]
    if stated:
        candidates = stated[-1:]
    elif len({mention.answer for mention in affirmed}) == 1:
        return affirmed[0].answer
    else:
        candidates = [mention for mention in affirmed if _is_set_apart(text, mention)]
    if len({mention.answer for mention in candidates}) != 1 or _opens_a_list(text, candidates[0], affirmed):
        return None
    return candidates[0].answer


def _follows(pattern: re.Pattern[str], text: str, mention: Mention) -> bool:
    return pattern.search(text, max(mention.start - CONTEXT_CHARS, 0), mention.start) is not None


def _is_set_apart(text: str, mention: Mention) -> bool:
    """Whether it opens a sentence and is a clause by itself, as in "Yes, there is no fee"."""
    return _follows(SENTENCE_START, text, mention) and CLAUSE_END.match(text, mention.end) is not None


def _opens_a_list(text: str, mention: Mention, found: Sequence[Mention]) -> bool:
    """Whether another label comes next, with only punctuation, "or" or "and" between them."""
    rivals = (other for other in found if other.start >= mention.end and other.answer != mention.answer)
    rival = next(rivals, None)
    if rival is None or not LIST_SEPARATOR.fullmatch(text, mention.end, rival.start):
        return False
    # In "Answer: B. A is wrong", the second opens a sentence of its own.
    return CLAUSE_END.match(text, rival.end) is not None or not _follows(SENTENCE_START, text, rival)
