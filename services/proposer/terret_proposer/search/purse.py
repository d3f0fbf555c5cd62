"""What a campaign has spent, and what it can still afford."""

from collections.abc import Sequence
from math import ceil, inf

from terret_proposer.search.desk import Stop
from terret_trials.config import ProposerConfig
from terret_trials.runs import Run

FEWEST_RUNS = 120
"""To survey, race and confirm even a large gain."""
LARGEST_BATCH = 2_000
MARGIN = 2
"""A run's cost is known only afterwards, so one starts only if this many of the dearest so far would fit."""


class Purse:
    def __init__(self, config: ProposerConfig, earlier_usd_per_run: float | None = None) -> None:
        self.config = config
        self.runs = 0
        self.runs_usd = 0.0
        self.cut_off_usd = 0.0
        self.model_usd = 0.0
        self.in_flight = 0
        """Runs that may have started and are not yet paid for. A campaign that ends is charged for them."""
        self._dearest = 0.0
        self._earlier_usd_per_run = earlier_usd_per_run or 0.0
        # Runs of unknown cost wait here until some run has had a price.
        self._unpriced_failures = 0
        self._unpriced_cut_off = 0

    @property
    def cost_usd(self) -> float:
        return self.runs_usd + self.cut_off_usd + self.model_usd

    @property
    def left_usd(self) -> float:
        return self.config.budget_usd - self.cost_usd

    @property
    def usd_per_run(self) -> float | None:
        return self.runs_usd / self.runs if self.runs else None

    def pay(self, runs: Sequence[Run], cut_off: int) -> None:
        """Charge a batch. A run that crashed, timed out or was cut off costs as much as the dearest known."""
        self._dearest = max([self._dearest, *(run.cost_usd for run in runs)])
        self.runs += len(runs)
        self.runs_usd += sum(run.cost_usd for run in runs if not run.failure)
        self.in_flight = 0
        self._unpriced_failures += sum(bool(run.failure) for run in runs)
        self._unpriced_cut_off += cut_off
        if price := self._dearest or self._earlier_usd_per_run:
            self.runs_usd += self._unpriced_failures * price
            self.cut_off_usd += self._unpriced_cut_off * price
            self._unpriced_failures = 0
            self._unpriced_cut_off = 0

    def reserve(self, runs: int, cut_off: int) -> None:
        """Note a batch as in flight. Raise Stop where earlier tries at it have used up its money."""
        self.in_flight = cut_off
        if cut_off and (cut_off + runs) * self._dearest > self.left_usd:
            raise self.spent()
        self.in_flight += runs

    def affordable(self) -> float:
        """How many more runs the budget is expected to buy."""
        spare = self.left_usd - MARGIN * self._dearest
        return max(0, min(self._runs_left, spare / self.usd_per_run if self.usd_per_run else inf))

    def batch(self, concurrency: int) -> int:
        """How many runs may start before their cost is looked at."""
        fitting: float = LARGEST_BATCH
        if self._dearest:
            fitting = min(self.left_usd / (MARGIN * self._dearest), 4 * concurrency)
        if (size := int(min(fitting, self._runs_left, max(1, self.runs)))) < 1:
            raise self.spent()
        return size

    def spent(self) -> Stop:
        runs = self.config.max_runs and self._runs_left < FEWEST_RUNS
        cap = f"{self.config.max_runs:,} runs" if runs else f"${self.config.budget_usd:,.2f}"
        return Stop("budget", f"What is left of the budget of {cap} would not pay for another step.")

    def overdraft(self) -> str:
        """A sentence to add to the ending, where runs turned out dearer than the margin allows for."""
        if self.left_usd > -0.005:
            return ""
        return f" The cap was passed by ${-self.left_usd:,.2f}, since one run cost ${self._dearest:.3g}."

    @property
    def _runs_left(self) -> float:
        return (self.config.max_runs or inf) - self.runs


def fewest_runs(cases: int, deterministic: bool) -> int:
    return min(FEWEST_RUNS, 6 * cases) if deterministic else FEWEST_RUNS


def shortfall(config: ProposerConfig, needed: int, usd_per_run: float | None) -> str | None:
    """Why the budget could not bring one proposal to the gate, and which would."""
    opening = f"The budget is too small for one verdict, which takes at least {needed} dev runs"
    if config.max_runs and config.max_runs < needed:
        return f"{opening}. Set max_runs in [proposer] to {needed} or more."
    if usd_per_run and config.budget_usd < (price := ceil((needed + MARGIN) * usd_per_run * 100) / 100):
        return f"{opening} at ${usd_per_run:.3g} each. Set budget_usd in [proposer] to {price:.2f} or more."
    return None
