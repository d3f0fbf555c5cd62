"""Fills a file of examples with dev cases. It offers sets that cover the failures, and the race chooses."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, log, sqrt
from random import Random
from statistics import fmean

from pydantic import JsonValue

from terret.api.proposer import Edit, Replace
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.keywords import words
from terret_trials.suites.cases import Case, as_text, fingerprint, texts
from terret_trials.surface.examples import Example, read_examples, write_examples
from terret_trials.surface.rules import EditTarget

SETS = 4
LARGEST_SHARE = 1 / 3
"""Of the dev suite. Two versions are compared only on cases that neither holds."""
LARGEST_POOL = 200
"""So that sets differ, each is chosen from a random half of each kind's cases, up to this many."""
DEFAULT_MAX_CHARS = 40_000
"""Every run pays for the examples, so this bounds a file whose rule has no `max_chars`."""
LEAST_NEED = 0.1
"""What a case that passes counts for, beside one that fails."""


async def propose(brief: Brief) -> list[Edit]:
    """Rival sets of examples for each file that takes them."""
    targets = [target for target in brief.spots if target.rule.examples]
    if not targets or all(run.score >= 1 for run in brief.runs):
        return []
    return await asyncio.to_thread(_edits, brief, targets)


def dev_examples(brief: Brief) -> list[Example]:
    """Every example that the dev suite gives: a case's input, with its answer or an output that passed."""
    return [
        _example(brief.cases[case], output)
        for outputs in (_expected_outputs(brief), _passing_outputs(brief))
        for case, output in outputs.items()
    ]


class Coverage:
    """Chooses cases that stand for the failures: from each kind of case in turn, and unlike one another."""

    def __init__(self, brief: Brief) -> None:
        self._kinds = _kinds(list(brief.cases.values()))
        self._words = {case.id: words(" ".join(texts(case.input))) for case in brief.cases.values()}
        self._need = self._needs(brief)
        counts = Counter(word for found in self._words.values() for word in found)
        self._kind_needs: dict[str, float] = defaultdict(float)
        self._word_needs: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for case, kind in self._kinds.items():
            self._kind_needs[kind] += self._need[case]
            for word in self._words[case]:
                self._word_needs[kind][word] += self._need[case] * log(len(self._words) / counts[word])

    def choose(self, cases: Iterable[str], size: int, random: Random) -> list[str]:
        """Up to `size` of these cases, the most telling first."""
        by_kind = defaultdict(list)
        for case in cases:
            by_kind[self._kinds[case]].append(case)
        unchosen = {
            kind: random.sample(pool, min(ceil(len(pool) / 2), LARGEST_POOL))
            for kind, pool in by_kind.items()
        }
        covered: dict[str, set[str]] = defaultdict(set)
        turns = Counter[str]()
        chosen: list[str] = []
        while unchosen and len(chosen) < size:
            # Examples bias a model towards their answers, so the kinds get equal turns.
            kind = min(unchosen, key=lambda kind: (turns[kind], -self._kind_needs[kind]))
            case = max(unchosen[kind], key=lambda case: self._worth(case, covered[self._kinds[case]]))
            chosen.append(case)
            covered[kind] |= self._words[case]
            turns[kind] += 1
            unchosen[kind].remove(case)
            if not unchosen[kind]:
                del unchosen[kind]
        return chosen

    def _worth(self, case: str, covered: set[str]) -> float:
        """How much of what fails a case newly speaks of, for its length."""
        needs = self._word_needs[self._kinds[case]]
        new_words = sorted(self._words[case] - covered)
        return self._need[case] * sum(needs[word] for word in new_words) / sqrt(1 + len(self._words[case]))

    def _needs(self, brief: Brief) -> dict[str, float]:
        """How badly each case fails. One that was not run is taken to be like the rest of its kind."""
        case_losses = defaultdict(list)
        kind_losses = defaultdict(list)
        for run in brief.runs:
            case_losses[run.case].append(1 - run.score)
            kind_losses[self._kinds[run.case]].append(1 - run.score)
        usual = fmean(1 - run.score for run in brief.runs)
        kind_loss = {kind: fmean([usual, *losses]) for kind, losses in kind_losses.items()}
        return {
            case: max(LEAST_NEED, fmean(case_losses.get(case) or [kind_loss.get(kind, usual)]))
            for case, kind in self._kinds.items()
        }


def _edits(brief: Brief, targets: Sequence[EditTarget]) -> list[Edit]:
    coverage = Coverage(brief)
    expected = _expected_outputs(brief)
    passing = _passing_outputs(brief)
    # An expected answer may be only a pattern or a last line, where a run that passed shows a whole reply.
    sources = [expected or passing] * SETS
    if expected and any(as_text(output) != as_text(expected.get(case)) for case, output in passing.items()):
        sources.append(passing)
    dev_inputs = {fingerprint(case.input) for case in brief.cases.values()}
    edits = []
    for target in targets:
        current = read_examples(target.file, target.value)
        own = [example for example in current if fingerprint(example["input"]) not in dev_inputs]
        size = min(
            (target.rule.examples or 0) - len(own), int(LARGEST_SHARE * len(brief.cases) / len(targets))
        )
        random = Random(f"{len(brief.history)} {target.file} {target.value}")
        for outputs in sources:
            chosen = coverage.choose(outputs, size, random)
            examples = {case: _example(brief.cases[case], outputs[case]) for case in chosen}
            fitting = _fitting(own, examples, target.rule.max_chars or DEFAULT_MAX_CHARS)
            random.shuffle(fitting)
            if fitting:
                edits.append(_edit(target, [*own, *(examples[case] for case in fitting)], fitting))
    return edits


def _fitting(own: Sequence[Example], examples: Mapping[str, Example], max_chars: int) -> list[str]:
    """The cases whose examples fit in the file beside its own, taken in order."""
    kept = list(own)
    cases = []
    for case, example in examples.items():
        if len(write_examples([*kept, example])) <= max_chars:
            kept.append(example)
            cases.append(case)
    return cases


def _edit(target: EditTarget, examples: Sequence[Example], cases: Sequence[str]) -> Edit:
    return Edit(
        changes=(Replace(file=target.file, old=target.value, new=write_examples(examples)),),
        summary=f"Show {len(cases)} dev cases as examples in {target.file}",
        mechanism="Examples show the form of an answer, and which inputs get which.",
        evidence=tuple(cases),
        prediction="Other cases like these pass more often.",
    )


def _kinds(cases: Sequence[Case]) -> dict[str, str]:
    """Each case's kind: its answer where answers are labels, and otherwise its slices."""
    answers = {case.id: as_text(case.expected) for case in cases}
    if 1 < len(set(answers.values())) <= len(cases) / 2:
        return answers
    return {case.id: " ".join(case.slices) for case in cases}


def _expected_outputs(brief: Brief) -> dict[str, JsonValue]:
    return {case.id: case.expected for case in brief.cases.values() if case.expected is not None}


def _passing_outputs(brief: Brief) -> dict[str, JsonValue]:
    return {run.case: run.output for run in brief.runs if run.score >= 1 and run.output is not None}


def _example(case: Case, output: JsonValue) -> Example:
    return {"input": case.input, "output": output}
