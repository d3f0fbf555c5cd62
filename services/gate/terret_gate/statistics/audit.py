"""Checks what `deterministic` and `pinned` declare, before a verdict rests on it."""

from collections.abc import Sequence
from math import sqrt
from random import Random

from terret_gate.statistics.meter import Meter
from terret_gate.statistics.pairs import Pairs
from terret_gate.statistics.question import Pair, Question

DETERMINISTIC_PAIRS = 6
RERUNS_OF_A_PAIR = 3
PINNED_PAIRS = 32
STANDARD_ERRORS = 2
ROUNDING = 1e-9


async def runs_repeat(question: Question, pairs: Pairs, meter: Meter) -> bool | None:
    """Whether some of the pairs come out as before when run afresh. None if the budget ends first."""
    made = [pair for pair in pairs.made(question.against) if pair.answered]
    Random(f"{question.seed} audit").shuffle(made)
    if question.deterministic:
        return await _gains_repeat(_suspects(question, made), question, pairs)
    if question.pinned:
        return await _stored_scores_repeat([pair for pair in made if pair.reused][:PINNED_PAIRS], meter)
    return True


async def losses_repeat(question: Question, pairs: Pairs, meter: Meter) -> bool:
    """Whether a deterministic baseline still scores its stored runs where the candidate lost to them."""
    lost = [pair for pair in pairs.made(question.against) if pair.reused and pair.gain < 0]
    Random(f"{question.seed} audit").shuffle(lost)
    lost = lost[:DETERMINISTIC_PAIRS]
    again = await meter.run([(pair.case, ["baseline"]) for pair in lost], probe=True)
    lower = [
        new.score < old.baseline.score - ROUNDING
        for old, [new] in zip(lost, again, strict=False)
        if new.answered
    ]
    return not any(lower)


async def _gains_repeat(earlier: list[Pair], question: Question, pairs: Pairs) -> bool | None:
    again = await pairs.make([pair.case for pair in earlier], question.against, reuse=False)
    if len(again) < len(earlier):
        return None
    worse = [new.gain < old.gain - ROUNDING for old, new in zip(earlier, again, strict=True) if new.answered]
    return not any(worse)


async def _stored_scores_repeat(earlier: list[Pair], meter: Meter) -> bool | None:
    again = await meter.run([(pair.case, ["baseline"]) for pair in earlier])
    if len(again) < len(earlier):
        return None
    rises = [
        new.score - old.baseline.score for old, [new] in zip(earlier, again, strict=True) if new.answered
    ]
    return not _stands_out(rises)


def _suspects(question: Question, pairs: list[Pair]) -> list[Pair]:
    """The pairs that noise or a spoilt stored run would have tipped towards an accept."""
    wins = [pair for pair in pairs if pair.gain > 0]
    suspects = (wins * RERUNS_OF_A_PAIR)[:DETERMINISTIC_PAIRS]
    if question.claim == "better":
        return suspects
    # A baseline's 0 can also hide a loss, which counts for a margin.
    zeros = [pair for pair in pairs if not pair.baseline.score and not pair.candidate.score]
    return suspects + zeros[:DETERMINISTIC_PAIRS]


def _stands_out(differences: Sequence[float]) -> bool:
    """Whether their sum is higher than chance would make it, were each as likely to have the other sign."""
    return sum(differences) > STANDARD_ERRORS * sqrt(sum(value * value for value in differences))
