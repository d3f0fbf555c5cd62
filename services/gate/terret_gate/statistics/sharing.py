"""Pairs that share their model's replies: how long the baseline's recordings are read, and what was saved."""

from collections import Counter
from collections.abc import Sequence

from terret.api.gate.verdicts import Sharing
from terret_gate.statistics.question import Pair, Question

MOSTLY = 0.7
SLACK_PAIRS = 2
"""Recordings save too little once `MOSTLY` of the pairs, and this many more, had to be paid for."""
RARE_OUTAGES = 0.02


class RecordingUse:
    """Whether the next round's pairs start from the baseline's recordings. Once it is no, it stays no.

    It looks at finished pairs alone, so the choice is fixed before a draw.
    """

    def __init__(self, question: Question) -> None:
        self.is_on = question.shares and question.has_recordings
        self._pairs = 0
        self._unshared = 0
        self._outages = 0

    def note(self, pairs: Sequence[Pair]) -> None:
        """Take a round's pairs."""
        self._pairs += len(pairs)
        self._unshared += sum(not pair.shared_all for pair in pairs)
        self._outages += sum(pair.met_outage for pair in pairs)
        saves_little = self._unshared >= MOSTLY * self._pairs + SLACK_PAIRS
        # Only pairs that diverge reach the provider, so its outages would thin out just those.
        is_unreliable = self._outages > RARE_OUTAGES * self._pairs + 1
        # Against a recording the candidate goes first, which is fair only while tools treat both runs alike.
        is_uneven = any(pair.candidate.cached or (pair.is_playback and pair.gain) for pair in pairs)
        if saves_little or is_unreliable or is_uneven:
            self.is_on = False


def summarise_sharing(pairs: Sequence[Pair], saved_usd: float) -> Sharing | None:
    """What a verdict tells of the sharing. None where no pair's model calls were compared."""
    compared = [pair.candidate for pair in pairs if pair.candidate.shared_calls or pair.candidate.diverged_at]
    if not compared:
        return None
    diverged_at = Counter(run.diverged_at for run in compared if run.diverged_at)
    return Sharing(
        pairs=len(compared),
        met=diverged_at.total(),
        diverged_at=dict(sorted(diverged_at.items())),
        recordings=sum(run.recorded for run in compared),
        saved_usd=saved_usd,
    )
