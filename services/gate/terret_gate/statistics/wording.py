"""The sentence that tells a reviewer why."""

from terret.api.gate.verdicts import ArmTotals
from terret_gate.statistics.bets import Comparison
from terret_gate.statistics.evidence import Evidence
from terret_gate.statistics.question import Question

NAMED_SLICES = 12
FROZEN_REPEATS = (
    "No rerun of a case ever changed its answer, so each case counts once, and that cannot tell the result "
    "from luck. Turn off the agent's cache, or declare the runner deterministic."
)


def accepted(evidence: Evidence, added_cost: float | None) -> str:
    """Why the candidate is accepted."""
    question = evidence.question
    shown = (
        "better"
        if question.claim == "better"
        else f"no more than {100 * question.policy.margin:g} points worse"
    )
    cost = ""
    if added_cost is not None and abs(added_cost) >= 0.005:
        cost = f", and its runs cost {abs(added_cost):.0%} {'more' if added_cost > 0 else 'less'}"
    return f"The candidate is {shown} on {evidence.holds_for}: {_measured(evidence.suite)}{cost}."


def too_small(evidence: Evidence) -> str:
    """Why the candidate's gain is rejected."""
    policy = evidence.question.policy
    suite = evidence.suite
    if suite.needs_failures:
        return _rests_on_failures(evidence)
    # A rejection takes less evidence than the interval does, so the interval may still reach the target.
    likely = "probably " if suite.exact is None and suite.estimate()[2] > suite.target else ""
    if evidence.question.claim == "better":
        short = f"{likely}gains less than the {100 * policy.min_gain:g} points worth finding"
        return f"The candidate {short}: {_measured(suite)}."
    return f"The candidate is {likely}worse: {_measured(suite)}."


def _rests_on_failures(evidence: Evidence) -> str:
    if evidence.question.claim != "better":
        return "The candidate is worse where both versions ran, which the baseline's failures cannot hide."
    return (
        f"The candidate gains only where the baseline failed to run: {_measured(evidence.suite)}. "
        "That cannot show it to be better, so claim no-worse for an edit that cures failures."
    )


def harmed(evidence: Evidence, name: str) -> str:
    """Why a slice rejects the candidate."""
    kind = "protected slice" if name in evidence.question.policy.protected else "slice"
    found = evidence.slices[name]
    likely = "probably " if found.exact is None and found.estimate()[2] > 0 else ""
    return f"The candidate {likely}harms the {kind} {name!r}: there {_measured(found)}."


def no_saving(evidence: Evidence, added_cost: float | None) -> str:
    """Why a claim of `cheaper` is rejected."""
    if added_cost is None:
        return "The baseline's runs report no cost, so no saving can be shown."
    wanted = evidence.question.policy.min_saving
    return f"The candidate saves less than the {wanted:.0%} worth finding: cost changes by {added_cost:+.0%}."


def over_cap(what: str, added: float | None, cap: float) -> str:
    """Why the added cost or latency rejects the candidate."""
    amount = f"{what} where the baseline has none" if added is None else f"{added:.0%} to {what}"
    return f"The candidate's score passed, but it adds {amount}, and the policy allows {cap:.0%}."


def unfinished(evidence: Evidence, what: str) -> str:
    """Why `what` was left open."""
    cause = {
        "max_runs": f"The cap on runs was reached after {evidence.meter.runs:,}",
        "budget_usd": f"The budget ran out after ${evidence.meter.cost_usd:,.2f}",
        "cases": "Every case was used once",
        "cache": "The runner kept answering from a cache (turn it off, or declare the runner deterministic)",
        "failures": "Both versions failed on every case that was tried",
    }[evidence.limit or "failures"]
    so_far = f"; so far {_measured(evidence.suite)}" if evidence.suite.pairs else ""
    return f"{cause}, before {what} was settled{so_far}."


def failures(baseline: ArmTotals, candidate: ArmTotals) -> str:
    """How often each version failed."""
    return (
        f"The baseline failed in {baseline.failed:,} of {baseline.runs:,} runs, "
        f"and the candidate in {candidate.failed:,}."
    )


def never_met(pairs: int) -> str:
    """That the edit made no difference to any request."""
    return f"The edit changed no request to a model in {pairs:,} pairs."


def uncovered(slices: list[str]) -> str:
    """Which slices were not covered."""
    names = ", ".join(repr(name) for name in slices[:NAMED_SLICES])
    if len(slices) > NAMED_SLICES:
        names += f" and {len(slices) - NAMED_SLICES:,} more"
    return f"The runs were too few to rule out harm to these slices: {names}."


def not_repeatable(question: Question) -> str:
    """That the runner's declaration did not hold."""
    declared = "deterministic" if question.deterministic else "pinned"
    return f"The runner is declared {declared}, but its runs did not repeat, so only new pairs were counted."


def _measured(comparison: Comparison) -> str:
    gain, low, high = comparison.estimate()
    if comparison.exact is not None:
        return f"the score changes by exactly {100 * gain:+z.1f} points over {comparison.pairs:,} cases"
    return change(gain, low, high)


def change(gain: float, low: float, high: float) -> str:
    """A gain and its interval, in points."""
    return f"the score changes by {100 * gain:+z.1f} points ({100 * low:+z.1f} to {100 * high:+z.1f})"
