"""Checks what `deterministic` and `pinned` declare, before an accept rests on it.

An audit can only hold an accept back, so it cannot add to the false ones.
"""

from collections.abc import Sequence
from math import sqrt
from random import Random

from terret_gate.statistics.meter import Meter
from terret_gate.statistics.pairs import Pairs
from terret_gate.statistics.question import Pair, Question

DETERMINISTIC_PAIRS = 12
TOLERATED = 1 / 8
"""The share of a deterministic runner's audited pairs that may come out worse the second time."""
PINNED_PAIRS = 32
STANDARD_ERRORS = 2


async def runs_repeat(question: Question, pairs: Pairs, meter: Meter) -> bool | None:
    """Whether some of the pairs come out as before when run afresh. None if the budget ends first."""
    made = [pair for pair in pairs.made(question.against) if pair.answered]
    Random(f"{question.seed} audit").shuffle(made)
    if question.deterministic:
        return await _gains_repeat(_suspects(question, made), question, pairs)
    if question.pinned:
        return await _stored_scores_repeat([pair for pair in made if pair.reused][:PINNED_PAIRS], meter)
    return True


async def _gains_repeat(earlier: list[Pair], question: Question, pairs: Pairs) -> bool | None:
    again = await pairs.make([pair.case for pair in earlier], question.against, reuse=False)
    if len(again) < len(earlier):
        return None
    worse = [new.gain < old.gain - 1e-9 for old, new in zip(earlier, again, strict=True) if new.answered]
    return sum(worse) <= TOLERATED * len(worse)


async def _stored_scores_repeat(earlier: list[Pair], meter: Meter) -> bool | None:
    again = await meter.run([(pair.case, ["baseline"]) for pair in earlier])
    if len(again) < len(earlier):
        return None
    rises = [
        new.score - old.baseline.score for old, [new] in zip(earlier, again, strict=True) if new.answered
    ]
    return not _stands_out(rises)


def _suspects(question: Question, pairs: list[Pair]) -> list[Pair]:
    suspects = pairs if _order_matters(pairs) else [pair for pair in pairs if pair.reused]
    # Wins are what a wrong run would add. A stored 0 can also hide a loss, which counts for a margin.
    wins = [pair for pair in suspects if pair.gain > 0]
    zeros = [pair for pair in suspects if not pair.baseline.score and not pair.candidate.score]
    if question.claim == "better":
        return wins[:DETERMINISTIC_PAIRS]
    return wins[:DETERMINISTIC_PAIRS] + zeros[:DETERMINISTIC_PAIRS]


def _order_matters(pairs: Sequence[Pair]) -> bool:
    """Whether the run that started first tends to win, or to lose."""
    leads = [pair.gain if pair.candidate_first else -pair.gain for pair in pairs if not pair.reused]
    return _stands_out(leads) or _stands_out([-lead for lead in leads])


def _stands_out(differences: Sequence[float]) -> bool:
    """Whether their sum is higher than chance would make it, were each as likely to have the other sign."""
    return sum(differences) > STANDARD_ERRORS * sqrt(sum(value * value for value in differences))
