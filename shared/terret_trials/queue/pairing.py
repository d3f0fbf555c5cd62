"""Making the two runs of a pair one after the other, so that the second gets the first one's replies."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

from terret.model import now
from terret_trials.gateway.recordings import Exchange, Recording
from terret_trials.gateway.sharing import Seeds, SharedReplies
from terret_trials.queue.jobs import Pairing
from terret_trials.queue.recordings import RecordingStore
from terret_trials.runners.executor import RunExecutor
from terret_trials.runners.metering import Metering
from terret_trials.runs import RunFields, RunTask, Setup, paid_usd


class PairMaker:
    """Makes a worker's pairs, and keeps their recordings."""

    def __init__(self, recordings: RecordingStore) -> None:
        self._recordings = recordings
        self._refusing_seeds: set[str] = set()

    async def make(
        self,
        setup: Setup,
        tasks: Sequence[RunTask],
        pairing: Pairing,
        executor: RunExecutor,
        lost: Callable[[float], None],
        metering: Metering,
    ) -> list[RunFields]:
        """Make both runs or none. `lost` is told what was paid before an error.

        After a stored recording the baseline goes second, so both go on fresh where the candidate left it.
        """
        name = pairing.recording and f"{pairing.recording} {tasks[0].case_number}"
        stored = await self._recordings.read(setup, name) if name and pairing.reads else None
        recording = stored or Recording(tasks[0].trial, now().isoformat())
        first, second = sorted(tasks, key=lambda task: bool(stored) and task.digest == pairing.baseline)
        seeds = Seeds(secrets.token_hex(16), self._refusing_seeds)

        async def run(task: RunTask, replies: SharedReplies) -> RunFields:
            told = replace(task, told_trial=recording.trial, now=recording.now)
            return await executor.run(
                told, lost, replace(metering, source=replies.for_agent, scorer_source=replies.for_scorer)
            )

        async with SharedReplies(recording.exchanges, seeds, until_divergence=True) as leader:
            first_run = await run(first, leader)
            # No other task runs between the two, so the second gets the first one's process and folders.
            async with SharedReplies(leader.exchanges, seeds) as follower:
                try:
                    second_run = await run(second, follower)
                except BaseException:
                    lost(paid_usd(first_run))
                    raise

        read = set(recording.exchanges).intersection(leader.exchanges)
        comparison = _compare(leader.agent_exchanges, follower.agent_exchanges) | {"recorded": bool(read)}
        first_run |= comparison
        second_run |= comparison
        if pairing.baseline and not read.issubset(follower.exchanges):
            first_run["cached"] = True  # old replies that the baseline did not get must win nothing
        recorded_run, replies = (
            (second_run, follower) if second.digest == pairing.baseline else (first_run, leader)
        )
        if name and not stored and replies.exchanges and _is_whole(recorded_run):
            await self._recordings.save(
                setup, name, Recording(recording.trial, recording.now, replies.exchanges)
            )
        return [first_run, second_run] if first is tasks[0] else [second_run, first_run]


def _is_whole(run: RunFields) -> bool:
    return not run.get("provider_failure") and "capped_at_usd" not in run


def _compare(first: Sequence[Exchange], second: Sequence[Exchange]) -> RunFields:
    """How many replies two runs had in common, and at which call they first had none."""
    common = set(first).intersection(second)
    fields: RunFields = {"shared_calls": len(common)}
    own = [
        number
        for exchanges in (first, second)
        for number, exchange in enumerate(exchanges, 1)
        if exchange not in common
    ]
    return fields | ({"diverged_at": min(own)} if own else {})
