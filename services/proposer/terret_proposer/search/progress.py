"""Tells what a campaign is doing, also while it waits for an outage to end."""

from terret.api.proposer import Progress
from terret_proposer.search.budget import Budget
from terret_proposer.search.port import SearchPort, StopCampaign
from terret_proposer.search.steps import StepCache

FIRST_PAUSE_S = 1
LONGEST_PAUSE_S = 60
LONGEST_OUTAGE_S = 3_600


class ProgressReporter:
    """Reports a campaign's round, activity and spend."""

    def __init__(self, port: SearchPort, budget: Budget, steps: StepCache) -> None:
        self._port = port
        self._budget = budget
        self._steps = steps
        self._doing = "starting"

    async def report(self, doing: str | None = None) -> None:
        """Report the spend so far, with a new activity or the last one."""
        self._doing = doing or self._doing
        budget = self._budget
        progress = Progress(
            round=self._steps.round, doing=self._doing, runs=budget.runs, cost_usd=budget.cost_usd
        )
        await self._port.report_progress(progress)

    async def back_off(self, earlier_pauses: int, cause: str, step_name: str | None = None) -> None:
        """Pause for longer each time, and stop the campaign after about an hour.

        This is not `terret.retry`, since a pause is shown, and one with a name is skipped in a replay.
        """
        if earlier_pauses * LONGEST_PAUSE_S > LONGEST_OUTAGE_S:
            raise StopCampaign("unavailable", f"{cause} The campaign waited for about an hour.")
        interrupted = self._doing

        async def pause() -> None:
            await self.report(f"paused: {cause}")
            await self._port.pause(min(FIRST_PAUSE_S * 2**earlier_pauses, LONGEST_PAUSE_S))

        if step_name:
            await self._steps.once(step_name, None, pause)
        else:
            await pause()
        self._doing = interrupted
