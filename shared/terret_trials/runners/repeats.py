"""Detecting a cache in a `writes` folder or a server, which Terret cannot clear: answers never vary."""

import hashlib
from typing import NamedTuple

import msgspec
from cachetools import LRUCache

from terret_trials.config import RunnerConfig
from terret_trials.runs import RunFields, RunTask

REMEMBERED_ANSWERS = 100_000
SAME_AT_FIRST = 12
"""How many repeats in a row may equal the run before, while the runner has never been seen to vary."""
SAME_AFTER_VARYING = 64
ADDRESS_SUFFIXES = ("_URL", "_API_BASE", "_ENDPOINT", "_HOST", "_PROXY")
"""The variables that point a runner at a server, such as a model proxy with a cache."""


class EarlierAnswer(NamedTuple):
    """The latest answer of one version to one case."""

    trial: int
    digest: bytes


def can_keep_answers(config: RunnerConfig) -> bool:
    """Whether runs reach state that outlives them, and their repeats are meant to be new evidence."""
    writes = [path for path in config.writes if not path.startswith("/dev/")]
    servers = [name for name in config.env if name.upper().endswith(ADDRESS_SUFFIXES)]
    reaches_state = writes or servers or config.sockets or config.url or config.base_url
    return bool(reaches_state) and not config.deterministic


class RepeatDetector:
    """Marks a runner's repeats as `cached` while they keep giving what the run before gave."""

    def __init__(self, config: RunnerConfig) -> None:
        self._self_scored = config.scorer == "runner"
        self._answers: LRUCache[tuple[str, str], EarlierAnswer] = LRUCache(REMEMBERED_ANSWERS)
        self._allowance = SAME_AT_FIRST

    def earlier_answer(self, task: RunTask) -> EarlierAnswer | None:
        """What a cache could hold as a run starts. Runs that overlap would both miss it."""
        return self._answers.get((task.digest, task.case.id))

    def check(self, task: RunTask, run: RunFields, earlier: EarlierAnswer | None) -> None:
        """Compare a finished run with the answer that came before it, and mark it if it is a replay."""
        if run.get("failure") or run.get("provider_failure") or "capped_at_usd" in run:
            return
        digest = _answer_digest(run, self._self_scored)
        self._answers[task.digest, task.case.id] = EarlierAnswer(task.trial, digest)
        if earlier is None or earlier.trial == task.trial:
            return
        if digest != earlier.digest:
            self._allowance = SAME_AFTER_VARYING
        elif self._allowance:
            self._allowance -= 1
        else:
            run["cached"] = True


def _answer_digest(run: RunFields, self_scored: bool) -> bytes:
    """A judge's own noise must not hide that the output was the same."""
    score = run["score"] if self_scored or run["output"] is None else None
    answer = msgspec.json.encode([run["output"], score], order="sorted")
    return hashlib.blake2b(answer, digest_size=8).digest()
