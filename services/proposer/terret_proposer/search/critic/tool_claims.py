"""Finds claims about a tool that nothing in the agent bears out."""

import re
from functools import cached_property

from terret.api.proposer import Change
from terret_proposer.search.critic.wording import long_words, new_sentences, stem, stems
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.mining import tools_in
from terret_trials.suites.cases import as_text
from terret_trials.surface.documents import Key, leaves, values_if_valid

VERB = r"(?:\W+(?:tool|also|always|now|automatically))*\W*\b(?!(?:is|was|as|this|always)\b)\w+s\b"
MODAL_VERB = r"\W+(?:tool )?(?:can|will)\b"
IMPLIED_SUBJECTS = ("^it", "^this tool", "^also", r"^(?=\w+s )")
"""How a tool's own description speaks of it."""
FILLER = re.compile(
    r"also|always|auto\w*|tool|function|returns?|gives?|takes?|needs?|that|this|with|from|when|then|their|"
    r"them|they|your|into|only|each|every|have|will|which|before|after|about|given|user\w*|call\w*"
)


class ToolClaimChecker:
    """Holds a claim's words against those of the runner's code, the harness and the traces."""

    def __init__(self, brief: Brief, code: str, harness_text: str) -> None:
        self._brief = brief
        self._code = code
        self._harness_text = harness_text

    def find_false_claim(self, change: Change) -> str | None:
        """An objection to the first new sentence that says of a tool what nothing shows."""
        subjects = [re.escape(name) for name in self._tool_names]
        if (change.file, change.key) in self._descriptions:
            subjects += IMPLIED_SUBJECTS
        if not subjects:
            return None
        claim = re.compile(rf"(?<!\w)(?:{'|'.join(subjects)})(?:{VERB}|{MODAL_VERB})", re.IGNORECASE)
        for sentence in new_sentences(change):
            match = claim.search(sentence)
            if match and self._is_unfounded(sentence[match.start() :]):
                return f"Nothing in the tool's code, schema or traces shows that “{sentence}”"
        return None

    def _is_unfounded(self, claim: str) -> bool:
        words = [word for word in long_words(claim) if not FILLER.fullmatch(word)]
        unknown = [word for word in words if stem(word) not in self._known_stems]
        return 2 * len(unknown) >= max(len(words), 3)

    @cached_property
    def _descriptions(self) -> set[tuple[str, Key]]:
        return {(tool.file, tool.key) for tool in tools_in(self._brief) if "description" in tool.key}

    @cached_property
    def _tool_names(self) -> list[str]:
        """The names that the harness and the traces give to tools."""
        entries: list[tuple[Key, object]] = []
        for path, text in self._brief.files.items():
            values = values_if_valid(path, text) or {}
            entries += values.items()
        for run in self._brief.runs[:200]:
            entries += leaves(run.trace)
        named = [value for key, value in entries if key and key[-1] in ("name", "tool")]
        return sorted({name for name in named if name and isinstance(name, str)})

    @cached_property
    def _known_stems(self) -> set[str]:
        traces = [as_text(run.trace) for run in self._brief.runs if run.trace]
        return stems("\n".join([self._code, self._harness_text, *traces]))
