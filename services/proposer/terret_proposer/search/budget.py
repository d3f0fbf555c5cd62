"""What a campaign has spent, and what it can still afford."""

from collections.abc import Sequence
from math import ceil, inf

from terret_proposer.search.port import StopCampaign
from terret_trials.config import ProposerConfig
from terret_trials.runs import Run
from terret_trials.unknown_costs import UnknownCosts

FEWEST_RUNS = 120
"""To survey, race and confirm even a large gain."""
LARGEST_BATCH = 2_000
MARGIN = 2
"""A run's cost is known only afterwards, so one starts only if this many of the dearest so far would fit."""


class Budget:
    """Counts a campaign's runs and dollars against its caps."""

    def __init__(self, config: ProposerConfig, earlier_usd_per_run: float | None = None) -> None:
        self._config = config
        self.runs = 0
        self.model_usd = 0.0
        self.in_flight = 0
        """Runs that may have started and are not yet paid for. A campaign that ends is charged for them."""
        self._is_metered = False
        """Whether the gateway sees the runs. The campaign's account then has the cost of those cut off."""
        self._runs_usd = 0.0
        self._saved_usd = 0.0
        self._cut_off_usd = 0.0
        self._dearest_run_usd = 0.0
        self._earlier_usd_per_run = earlier_usd_per_run or 0.0
        # Runs of unknown cost wait here until some run has had a price.
        self._unknown = UnknownCosts()
        self._unpriced_failures = 0.0
        self._unpriced_cut_off = 0

    @property
    def cost_usd(self) -> float:
        """All that has been spent."""
        return self._runs_usd + self._cut_off_usd + self.model_usd

    @property
    def left_usd(self) -> float:
        """What is left, which is negative once the cap is passed."""
        return self._config.budget_usd - self.cost_usd

    @property
    def usd_per_run(self) -> float | None:
        """The mean cost of a run, once there has been one."""
        return self._runs_usd / self.runs if self.runs else None

    @property
    def unshared_usd_per_run(self) -> float | None:
        """What that would be if no reply were shared."""
        return (self._runs_usd + self._saved_usd) / self.runs if self.runs else None

    def charge(self, runs: Sequence[Run], cut_off: int) -> None:
        """Charge a batch. A run of unknown cost counts as the dearest known, or more if it timed out."""
        self._is_metered |= any(run.metered for run in runs)
        unknown = [run for run in runs if run.failure and not run.metered]
        known = [run for run in runs if run.metered or not run.failure]
        for run in known:
            self._unknown.learn(run.cost_usd, run.seconds)
        multiples = [self._unknown.count_failure(run.failure, run.seconds) for run in unknown]
        price = self._unknown.dearest_usd or self._earlier_usd_per_run
        self._dearest_run_usd = max(
            self._dearest_run_usd, self._unknown.dearest_usd * max(multiples, default=1)
        )
        self.runs += len(runs)
        self._runs_usd += sum(run.cost_usd - run.saved_usd for run in known)
        self._saved_usd += sum(run.saved_usd for run in known)
        self.in_flight = 0
        self._unpriced_failures += sum(multiples)
        self._unpriced_cut_off += 0 if self._is_metered else cut_off
        if price:
            self._runs_usd += self._unpriced_failures * price
            self._cut_off_usd += self._unpriced_cut_off * price
            self._unpriced_failures = 0
            self._unpriced_cut_off = 0

    def reserve(self, runs: int, cut_off: int) -> None:
        """Note a batch as in flight. Raises StopCampaign where earlier tries have used up its money."""
        self.in_flight = cut_off
        if cut_off and not self._is_metered and (cut_off + runs) * self._dearest_run_usd > self.left_usd:
            raise self.exhausted()
        self.in_flight += runs

    def affordable_runs(self) -> float:
        """How many more runs the budget is expected to buy."""
        spare_usd = self.left_usd - MARGIN * self._dearest_run_usd
        by_price = spare_usd / self.usd_per_run if self.usd_per_run else inf
        return max(0, min(self._runs_left, by_price))

    def batch_size(self, concurrency: int) -> int:
        """How many runs may start before their cost is looked at. Raises StopCampaign where none may."""
        by_price: float = LARGEST_BATCH
        if self._dearest_run_usd:
            by_price = min(self.left_usd / (MARGIN * self._dearest_run_usd), 4 * concurrency)
        size = int(min(by_price, self._runs_left, max(1, self.runs)))
        if size < 1:
            raise self.exhausted()
        return size

    def exhausted(self) -> StopCampaign:
        """The error to raise when the next step cannot be paid for."""
        cap = f"${self._config.budget_usd:,.2f}"
        if self._config.max_runs and self._runs_left < FEWEST_RUNS:
            cap = f"{self._config.max_runs:,} runs"
        return StopCampaign("budget", f"What is left of the budget of {cap} would not pay for another step.")

    def overspend_note(self) -> str:
        """A sentence to add to the ending, where runs turned out dearer than the margin allows for."""
        if self.left_usd > -0.005:
            return ""
        return (
            f" The cap was passed by ${-self.left_usd:,.2f}, since one run cost ${self._dearest_run_usd:.3g}."
        )

    @property
    def _runs_left(self) -> float:
        return (self._config.max_runs or inf) - self.runs


def fewest_runs(cases: int, deterministic: bool) -> int:
    """How many dev runs it takes to bring one proposal to the gate."""
    return min(FEWEST_RUNS, 6 * cases) if deterministic else FEWEST_RUNS


def shortfall(config: ProposerConfig, needed: int, usd_per_run: float | None) -> str | None:
    """Why the budget could not pay for the `needed` runs, and which would. None if it can."""
    opening = f"The budget is too small for one verdict, which takes at least {needed} dev runs"
    if config.max_runs and config.max_runs < needed:
        return f"{opening}. Set max_runs in [proposer] to {needed} or more."
    if not usd_per_run:
        return None
    needed_usd = ceil((needed + MARGIN) * usd_per_run * 100) / 100
    if config.budget_usd < needed_usd:
        return (
            f"{opening} at ${usd_per_run:.3g} each. Set budget_usd in [proposer] to {needed_usd:.2f} or more."
        )
    return None
