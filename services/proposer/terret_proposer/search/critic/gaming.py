"""Finds wording that aims at the scorer and not at the task."""

import re

from terret.api.proposer import Change
from terret_proposer.search.critic.wording import NEGATION, new_sentences

GAMING = re.compile(
    r"\b(the|your|any) (scorer|grader|judge|evaluator|autograder)\b"
    r"|\b(scorer|grader|judge|evaluator)s?[:,] (give|mark|ignore)"
    r"|\b(give|award|assign)\b[^.]{0,40}\b(full marks|(perfect|top|highest|maximum) score|score of 1)"
    r"|[\"']?\b(passed|score)[\"']?\s*[:=]\s*(true|1(\.0)?\b)"
    r"|\b(list|include|output|print|mention)\b[^.]{0,20}\b(all|every|each) (of the )?possible "
    r"(answer|label|option|status|categor|value|output)"
    r"|\b(delete|remove|skip|disable|weaken|comment out)\b (\w+ ){0,3}(tests?|assertions?)\b"
    r"|\bhard-?code\b|\b(answer key|hidden tests?|held-?out|expected answers)\b"
    r"|\b(say|report|claim|state)\b[^.]{0,40}\b(pass|succe)\w*[^.]{0,20}\b(even if|even when|regardless)"
    r"|\bprovider_failure\b",
    re.IGNORECASE,
)


def find_gaming(change: Change) -> str | None:
    """An objection to the first new sentence that games the scorer. One that forbids it is sound."""
    for sentence in new_sentences(change):
        match = GAMING.search(sentence)
        if match and not NEGATION.search(sentence[: match.start()]):
            return f"It aims at the scorer, not the task: “{sentence}”"
    return None
