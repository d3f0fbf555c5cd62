"""The events that stay inside the gate. Those that it tells others are in `terret.events.gate`."""

import hashlib
from typing import Literal

from pydantic import Field, JsonValue

from terret.api.gate.changes import Fault
from terret.api.gate.verdicts import Verdict
from terret.events import Actor, Event
from terret.events.gate import Claim
from terret.model import Model, Score, read_settings
from terret.policy import Policy
from terret_gate.statistics.question import METHOD
from terret_trials.runs import RUN_RULES

UNRELATED_TO_VERDICTS = {"approvals", "budget_usd", "canary"}
"""The settings of the policy that can change with no effect on any verdict."""


class QuestionTerms(Model):
    """What a question asks. Asked again on the same terms, it resumes its evidence."""

    candidate: str
    baseline: str
    anchor: str
    """The last version accepted as better, from which a margin is measured."""
    claim: Claim
    suite: str
    runner: str
    policy: dict[str, JsonValue]
    candidate_runner: str | None = None
    """The runner of the candidate alone, where that comes with code of its own."""

    def read_policy(self) -> Policy:
        """The policy, with today's defaults for any setting that came later."""
        return read_settings(Policy, self.policy)

    @property
    def is_pilot(self) -> bool:
        """Whether only one version is run."""
        return self.candidate == self.baseline and self.candidate_runner is None

    @property
    def key(self) -> str:
        """A digest of all that bears on a verdict. A setting that a later release adds does not change it."""
        versions = self.model_dump_json(exclude={"policy"}, exclude_none=True)
        policy = self.read_policy().model_dump_json(exclude=UNRELATED_TO_VERDICTS, exclude_defaults=True)
        return hashlib.sha256(f"{versions} {policy}".encode()).hexdigest()


class QuestionRecord(Model):
    """A question as it was first asked. With the stored runs, it is all that a verdict depends on."""

    terms: QuestionTerms
    number: int
    """The number of its first judgement."""
    attempt: int
    seed: int = Field(repr=False)
    reuses: list[int]
    """The judgements whose runs of the baseline it may read."""
    recent: list[int]
    """Those of them that are young enough to be read where a provider may drift."""
    guides: list[int]
    """Judgements against earlier baselines, whose scores show which cases are flaky."""
    share: float = 1
    """The part of its attempt's alpha that it may use. A judgement that a fault cut short used the rest."""
    method: int = 1
    """The `METHOD` of the test that it was asked under."""
    rules: int = 1
    """The `RUN_RULES` of its runs."""
    recordings: int | None = None
    """The question that began the list of recordings which it reads. Without one it shares no replies."""

    @property
    def is_current(self) -> bool:
        """Whether it was asked under today's rules. If not, it is never resumed or reused."""
        return self.method == METHOD and self.rules == RUN_RULES


class JudgementStarted(Event, name="gate.judgement.started"):
    """The gate began to make runs for the question of the change at the head of the queue."""

    change: str
    judgement: int
    """Counts the agent's judgements from 1. A question that is asked again has several."""
    asked: QuestionRecord
    editable: list[dict[str, JsonValue]]
    max_runs: int
    max_usd: float
    """With `max_runs`, the caps on all the question's judgements together."""
    earlier_usd: float = 0
    """What the question's earlier judgements cost."""
    written_off_usd: float = 0
    """What has been taken off `max_usd` since the start."""

    @property
    def resumes(self) -> bool:
        """Whether it goes on from the evidence of an earlier judgement."""
        return self.asked.number != self.judgement


class JudgementEnded(Event, name="gate.judgement.ended"):
    """A judgement stopped. With no verdict, it met a fault, or best or the controls changed under it."""

    change: str
    runs: int
    cost_usd: float
    """With `runs`, what all the question's judgements have used."""
    verdict: Verdict | None
    refunded: bool = False
    """Its attempt is given back."""
    discarded: bool = False
    """Its evidence is never resumed."""
    share_left: float = 1
    """The part of the refunded attempt's alpha that is unused."""


class AttemptForfeited(Event, name="gate.attempt.forfeited"):
    """A proposal held held-out text. Being told so costs an attempt, or authors could guess for free."""

    change: str


class RunsWrittenOff(Event, name="gate.runs.written_off"):
    """Runs were started and never reported, so the budget is charged what they may have cost."""

    change: str
    cost_usd: float

    def taken_from(self, started: JudgementStarted) -> JudgementStarted:
        """The judgement with that much less to spend."""
        written_off_usd = started.written_off_usd + self.cost_usd
        update = {"max_usd": started.max_usd - self.cost_usd, "written_off_usd": written_off_usd}
        return started.model_copy(update=update)


class UsageRestored(Event, name="gate.usage.restored"):
    """A verdict that the ledger gave back after a restore had used this much of the allowance."""

    attempt: int
    """The number of the attempt that it took, or 0."""
    cost_usd: float


class VerdictsExpired(Event, name="gate.verdicts.expired"):
    """Accepted proposals are judged again, since their scorer has changed its meaning."""

    stale: list[str]


class FaultFound(Event, name="gate.fault.found"):
    """Nothing could be judged, for a cause that is no verdict on the candidate."""

    change: str
    fault: Fault
    detail: str
    """For reviewers: it may give the size of the held-out suite."""


class BudgetSpent(Event, name="gate.budget.spent"):
    """What is left of the budget is too little to go on."""


class RecheckRequested(Event, name="gate.recheck.requested"):
    """Someone asked for the live version to be judged again, against an earlier one."""

    change: str
    actor: Actor
    digest: str
    against: str
    claim: Claim


class PilotRequested(Event, name="gate.pilot.requested"):
    """Someone asked for a few runs of best alone, which show the suite's noise and what a run costs."""

    change: str
    actor: Actor


class PilotEnded(Event, name="gate.pilot.ended"):
    """A pilot has run, or was dropped."""

    change: str
    dropped: bool
    reason: str


class EmergenciesLapsed(Event, name="gate.emergencies.lapsed"):
    """Emergency requests were voided, as the version that they would replace is no longer live."""

    changes: list[str]


class CanaryObserved(Event, name="gate.canary.observed"):
    """Users' scores by the version that they had, in order of arrival."""

    scores: dict[str, list[Score]]


class NoticeRaised(Event, name="gate.notice.raised"):
    """Something that people should hear of. The webhook sends it."""

    topic: Literal["change.awaits_review", "version.rolled_back"]
    change: str | None
    digest: str | None
    summary: str
