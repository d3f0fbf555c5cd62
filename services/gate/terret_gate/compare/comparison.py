"""Judges a candidate's recorded results against a baseline's."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from terret.api.gate.verdicts import Decision, HoldsFor
from terret.errors import Invalid
from terret.model import Model
from terret.policy import Policy
from terret_gate.compare.files import Results
from terret_gate.compare.rows import Row
from terret_gate.statistics.bets import BETA
from terret_gate.statistics.evidence import SLICE_BETA, VETO_EDGE
from terret_gate.statistics.examination import NEXT_TO_NOTHING
from terret_gate.statistics.power import ENOUGH, Walk
from terret_gate.statistics.recorded import Recorded
from terret_gate.statistics.unanswered import USUAL_SHARE

SHOWN_CASES = 10
# A slice looks ruined where the candidate keeps at most this share of its score, and loses this many runs.
RUIN_SHARE = 0.25
RUIN_RUNS = 3
# So does one of this many cases that falls to 0 from this score.
RUIN_CASES = 10
RUIN_SCORE = 0.1

Claim = Literal["better", "no-worse"]
Scores = list[float | None]
"""A case's runs on one side. None is a run in error."""


class Side(Model):
    """One version's totals."""

    score: float
    """With a run in error as 0."""
    runs: int
    failed: int
    """The runs that ended in an error or without a score."""
    usd_per_run: float | None


class Measure(Model):
    """The gain on some cases. `passed` is None while the results allow both answers."""

    cases: int
    gain: float
    low: float
    high: float
    passed: bool | None


UNMEASURED = Measure(cases=0, gain=0.0, low=-1.0, high=1.0, passed=None)


class Moved(Model):
    """A case whose mean score changed."""

    case: str
    baseline: float
    candidate: float


class Report(Measure):
    """The verdict on two sets of results."""

    decision: Decision | Literal["no harm proven"]
    why: str
    could_miss: float | None = None
    """In a check for harm, the largest loss that these results leave possible."""
    claim: Claim
    holds_for: HoldsFor
    confidence: float
    baseline: Side
    candidate: Side
    slices: dict[str, Measure]
    improved: list[Moved]
    """The cases that rose most. With a noisy agent, many rise and fall by chance."""
    worsened: list[Moved]
    notes: list[str]


class Runs(NamedTuple):
    """The scores of one case that count, with at least one on each side."""

    baseline: list[float]
    candidate: list[float]

    @property
    def gains(self) -> list[float]:
        """One for each pair. The side with more runs has them averaged, so that each is used once."""
        pairs = min(len(self.baseline), len(self.candidate))
        return [fmean(self.candidate[n::pairs]) - fmean(self.baseline[n::pairs]) for n in range(pairs)]


class Finding(NamedTuple):
    """What one way of counting the runs shows."""

    decision: Decision
    why: str
    suite: Measure
    slices: dict[str, Measure]
    holds_for: HoldsFor = "this suite"
    exact: bool = False


def compare(
    baseline: Results,
    candidate: Results,
    policy: Policy,
    claim: Claim = "better",
    deterministic: bool = False,
) -> Report:
    """Judge on the baseline's cases. One that the candidate lacks counts as failed, so none can be hidden.

    The claim must hold both with errors as 0 and over the runs that both sides answered.
    """
    cases = sorted(baseline)
    if 2 * len(baseline.keys() & candidate.keys()) < len(cases):
        lacking = next(case for case in cases if case not in candidate)
        raise Invalid(
            f"These look like different suites: the candidate lacks most of the baseline's cases, such as "
            f"{lacking!r}. Its own have ids such as {min(candidate)!r}."
        )
    old = {case: _scores(baseline[case]) for case in cases}
    new = {case: _scores(candidate.get(case, [])) or [None] * len(old[case]) for case in cases}
    members = _members(baseline, candidate, policy)
    with_errors = _comparable({case: _errors_as_zero(old[case], new[case]) for case in cases})
    answered = _comparable({case: _answered(old[case], new[case]) for case in cases})

    def judge(counted: dict[str, Runs]) -> Finding:
        if 2 * len(counted) <= len(cases):
            return _too_few(len(answered), len(cases))
        return _judge(counted, members, policy, claim, deterministic)

    # The first count holds the candidate's errors against it. In the second, the baseline's cannot help.
    found = judge(with_errors)
    if answered != with_errors:
        second = judge(answered)
        if second.suite.cases:
            second = second._replace(why=f"{second.why} That is on the runs that both sides answered.")
        found = min(found, second, key=_worst_first)
    floor = 0.0 if claim == "better" else -policy.margin
    if found.decision == "accepted" and _may_hide_a_loss(old, new, floor):
        why = "The baseline answered too few of the cases: a loss on the rest could outweigh the result."
        found = found._replace(decision="inconclusive", why=f"{why} Mend the errors, and run again.")
    moved = [
        Moved(case=case, baseline=fmean(runs.baseline), candidate=fmean(runs.candidate))
        for case, runs in with_errors.items()
    ]
    return Report(
        **dict(found.suite),
        decision=found.decision,
        why=found.why,
        claim=claim,
        holds_for=found.holds_for,
        confidence=1.0 if found.exact else 1 - 2 * policy.alpha,
        baseline=_side(old, baseline),
        candidate=_side(new, candidate),
        slices=found.slices,
        improved=_most(moved, 1),
        worsened=_most(moved, -1),
        notes=_notes(baseline, candidate, with_errors, answered),
    )


def _judge(
    counted: dict[str, Runs], members: dict[str, list[str]], policy: Policy, claim: Claim, deterministic: bool
) -> Finding:
    gains = {case: runs.gains for case, runs in counted.items()}
    floor, target = (0.0, policy.min_gain) if claim == "better" else (-policy.margin, 0.0)
    edge = target - floor
    generalises = Walk(edge, edge, policy.alpha).power(len(counted)) >= ENOUGH
    exact = deterministic and not generalises

    def measure(scope: list[list[float]], floor: float, target: float, beta: float, needed: float) -> Measure:
        if not scope:
            return UNMEASURED
        record = Recorded(scope, target - floor)
        low, high = (record.gain, record.gain) if exact else record.interval(policy.alpha)
        passed: bool | None = record.gain >= needed - 1e-12
        if not exact:
            passed = record.is_above(floor, policy.alpha) or (
                False if record.is_below(target, beta) else None
            )
        return Measure(cases=len(scope), gain=record.gain, low=low, high=high, passed=passed)

    scope = [[fmean(pairs)] if generalises else pairs for pairs in gains.values()]
    suite = measure(scope, floor, target, BETA, target if claim == "better" else floor)
    slices = {}
    for name, inside in members.items():
        scope = [gains[case] for case in inside if case in gains]
        margin = policy.protected.get(name)
        if margin:
            slices[name] = measure(scope, -margin, 0.0, SLICE_BETA, -margin)
            continue
        share = policy.alpha / (len(members) - len(policy.protected))
        slices[name] = measure(scope, floor - VETO_EDGE, floor, share, -policy.margin)
        if scope and not exact:
            harmed = Recorded(scope, VETO_EDGE).is_below(floor, share)
            slices[name] = slices[name].model_copy(update={"passed": False if harmed else None})
    decision, why = _decide(suite, slices, policy, claim)
    doubt = _doubt(counted, members, claim) if decision == "accepted" else None
    if doubt:
        decision = "inconclusive"
        why = doubt
    return Finding(decision, why, suite, slices, "new cases" if generalises else "this suite", exact)


def _doubt(counted: dict[str, Runs], members: dict[str, list[str]], claim: Claim) -> str | None:
    """Why a claim that the bets allow is still not accepted."""
    if not any(any(runs.baseline) or any(runs.candidate) for runs in counted.values()):
        return "Every run scored 0 on both sides, so these results could not show a loss."
    level = fmean(fmean(runs.baseline) + fmean(runs.candidate) for runs in counted.values()) / 2
    if claim == "no-worse" and level < NEXT_TO_NOTHING:
        return "Both sides score next to nothing, so these results could not show a loss."
    for name, inside in members.items():
        if _looks_ruined([counted[case] for case in inside if case in counted]):
            return (
                f"The slice {name!r} lost most of its score. More trials or more cases of it would settle it."
            )
    return None


def _may_hide_a_loss(old: dict[str, Scores], new: dict[str, Scores], floor: float) -> bool:
    """Whether the claim fails if the baseline gets its usual score on the many cases that it failed."""
    answered = {case: _answered(old[case], new[case]) for case in old}
    baseline = [fmean(runs.baseline) for runs in answered.values() if runs.baseline]
    if len(baseline) >= (1 - USUAL_SHARE) * len(old):
        return False
    candidate = [fmean(runs.candidate or [0.0]) for runs in answered.values()]
    return fmean(candidate) - fmean(baseline) <= floor


def _looks_ruined(cases: list[Runs]) -> bool:
    """A slice may be too small to prove harm, and that must not let its ruin pass."""
    before = sum(fmean(runs.baseline) for runs in cases)
    after = sum(fmean(runs.candidate) for runs in cases)
    if not after and len(cases) >= RUIN_CASES and before / len(cases) >= RUIN_SCORE:
        return True
    return after <= RUIN_SHARE * before and -sum(sum(runs.gains) for runs in cases) >= RUIN_RUNS


def _too_few(answered: int, cases: int) -> Finding:
    why = (
        f"Both sides answered {answered:,} of the {cases:,} cases, and errors show nothing. "
        "Mend their cause, and run again."
    )
    return Finding("inconclusive", why, UNMEASURED, {})


def _worst_first(finding: Finding) -> tuple[int, float]:
    """Orders findings from the worst for the candidate to the best."""
    gain = finding.suite.gain if finding.suite.cases else -1.0
    return ("rejected", "inconclusive", "accepted").index(finding.decision), gain


def _decide(suite: Measure, slices: dict[str, Measure], policy: Policy, claim: str) -> tuple[Decision, str]:
    for name, found in slices.items():
        if found.passed is False:
            return "rejected", f"The candidate harms the slice {name!r}."
    if suite.passed is False:
        if suite.high < 0:
            return "rejected", "The candidate is worse."
        if claim == "no-worse":
            return "rejected", "The candidate is probably worse."
        likely = "probably " if suite.high > policy.min_gain else ""
        return "rejected", f"The candidate {likely}gains less than the {policy.min_gain:g} worth finding."
    more = "More trials or more cases would settle it."
    if suite.passed is None:
        change = "a gain" if claim == "better" else f"a loss of {policy.margin:g}"
        return "inconclusive", f"These results cannot tell {change} from noise. {more}"
    for name in policy.protected:
        if slices[name].passed is None:
            return "inconclusive", f"A loss on the protected slice {name!r} is not ruled out. {more}"
    return (
        "accepted",
        f"The candidate is {'better' if claim == 'better' else f'no more than {policy.margin:g} worse'}.",
    )


def _counted(rows: Sequence[Row]) -> Sequence[Row]:
    """An answer from a cache repeats another, so it counts only where a case has no other."""
    return [row for row in rows if not row.cached] or rows[:1]


def _scores(rows: Sequence[Row]) -> Scores:
    return [row.score for row in _counted(rows)]


def _comparable(by_case: dict[str, Runs]) -> dict[str, Runs]:
    return {case: runs for case, runs in by_case.items() if runs.baseline and runs.candidate}


def _errors_as_zero(old: Scores, new: Scores) -> Runs:
    """Without the pairs that failed on both sides, which are no tie."""
    both = {n for n, pair in enumerate(zip(old, new, strict=False)) if pair == (None, None)}
    return Runs(*([score or 0.0 for n, score in enumerate(side) if n not in both] for side in (old, new)))


def _answered(old: Scores, new: Scores) -> Runs:
    return Runs(*([score for score in side if score is not None] for side in (old, new)))


def _members(baseline: Results, candidate: Results, policy: Policy) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for case in sorted(baseline):
        for name in {name for row in baseline[case] + candidate.get(case, []) for name in row.slices}:
            members.setdefault(name, []).append(case)
    missing = sorted(policy.protected.keys() - members.keys())
    if missing:
        raise Invalid(f"No case is in the protected slice {missing[0]!r}. Name slices with --slice-by.")
    return dict(sorted(members.items()))


def _side(scores: dict[str, Scores], results: Results) -> Side:
    rows = [row for case in scores for row in _counted(results.get(case, []))]
    costs = [row.cost_usd for row in rows if row.cost_usd is not None and not row.cached]
    return Side(
        score=fmean(fmean(score or 0.0 for score in runs) for runs in scores.values()),
        runs=len(rows),
        failed=sum(row.score is None for row in rows),
        usd_per_run=fmean(costs) if costs else None,
    )


def _most(moved: list[Moved], sign: int) -> list[Moved]:
    changed = [move for move in moved if sign * (move.candidate - move.baseline) > 1e-9]
    return sorted(changed, key=lambda move: sign * (move.baseline - move.candidate))[:SHOWN_CASES]


def _notes(
    baseline: Results, candidate: Results, with_errors: dict[str, Runs], answered: dict[str, Runs]
) -> list[str]:
    counts = {
        "Cases that the candidate lacks, counted as failed": len(baseline.keys() - candidate.keys()),
        "Cases that only the candidate has, left out": len(candidate.keys() - baseline.keys()),
        "Cases in error on both sides, left out": len(baseline) - len(with_errors),
    }
    for side, results in (("baseline", baseline), ("candidate", candidate)):
        unscored = sum(row.score is None for rows in results.values() for row in rows)
        repeats = sum(len(rows) - len(_counted(rows)) for rows in results.values())
        counts[f"Runs of the {side} with an error or no score"] = unscored
        counts[f"Repeats of the {side} from a cache, left out"] = repeats
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if answered and answered != with_errors:
        before = fmean(fmean(runs.baseline) for runs in answered.values())
        after = fmean(fmean(runs.candidate) for runs in answered.values())
        notes.append(f"Where both sides answered, the score goes from {before:.3f} to {after:.3f}.")
    return notes
