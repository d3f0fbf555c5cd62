"""Cases for the reader, from the messages whose wishes users confirmed or removed. None holds any text."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta

from terret.api.preferences import ReadingResult
from terret_preferences.domain.settings import ReaderSettings
from terret_preferences.domain.state import Preference, Profile
from terret_preferences.interpretation import Reading

CHANGE_OF_MIND = timedelta(days=30)
"""A preference that is removed later than this was not misread."""
STEPS = 100
"""Thresholds are found in hundredths."""
RIGHT_IF_WANTED: dict[ReadingResult, float] = {"stored": 1, "suggested": 0.5, "nothing": 0}

Passed = Mapping[str, float | None]
"""The highest value of each of the encoder's thresholds that a message passes. None if it passes at none."""


def judged_feedback(profile: Profile) -> dict[int, bool]:
    """Whether the user wanted what was read in each piece of feedback, where their word on it is clear."""
    verdicts: defaultdict[int, set[bool]] = defaultdict(set)
    for preference in profile.preferences:
        wanted = _was_wanted(preference)
        if wanted is not None:
            verdicts[preference.evidence[0]].add(wanted)
    return {id: wanted.pop() for id, wanted in verdicts.items() if len(wanted) == 1}


def result_of(reading: Reading) -> ReadingResult:
    """The most that becomes of any wish in a reading."""
    wishes = [signal for signal in reading.signals if signal.kind == "standing"]
    if any(wish.sure for wish in wishes):
        return "stored"
    return "suggested" if wishes else "nothing"


def thresholds_passed(read: Callable[[ReaderSettings], Reading]) -> Passed:
    """Find them by bisection, where `read` reads one message with any settings."""

    def highest(name: str, others: ReaderSettings, *results: ReadingResult) -> float | None:
        def fails(step: int) -> bool:
            return result_of(read(others.model_copy(update={name: step / STEPS}))) not in results

        first_failure = bisect_left(range(STEPS + 1), True, key=fails)
        return (first_failure - 1) / STEPS if first_failure else None

    strict = ReaderSettings(suggest=1, suggest_beside_task=1)
    return {
        "sure": highest("sure", ReaderSettings(suggest=0, suggest_beside_task=0), "stored"),
        "suggest": highest("suggest", strict, "stored", "suggested"),
        "suggest_beside_task": highest("suggest_beside_task", strict, "stored", "suggested"),
    }


def replay_thresholds(passed: Passed, settings: ReaderSettings) -> ReadingResult:
    """What the encoder makes of a message under these settings."""

    def passes(name: str) -> bool:
        highest = passed[name]
        return highest is not None and getattr(settings, name) <= highest

    if not passes("suggest") and not passes("suggest_beside_task"):
        return "nothing"
    return "stored" if passes("sure") else "suggested"


def _was_wanted(preference: Preference) -> bool | None:
    first = preference.history[0]
    if first.why not in ("stated", "suggested"):
        return None
    if any(step.why == "confirmed" for step in preference.history):
        return True
    if preference.state == "removed" and preference.changed_at - first.at <= CHANGE_OF_MIND:
        return False
    return None
