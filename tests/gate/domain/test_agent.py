"""The agent's rules: given these events, when this command, then those events."""

from dataclasses import replace

import pytest

from terret.api.gate.verdicts import Verdict
from terret.errors import NotFound
from terret.events import Actor, parse_event
from terret.events import gate as public
from terret.model import now
from terret_gate.domain import AGENT, commands
from terret_gate.domain import events as private
from terret_gate.domain.questions import is_still_needed, new_question, next_terms
from tests.support.decider import given

STAMP = {"agent": "support", "at": now()}
ANN = Actor(name="ann")
BOB = Actor(name="bob")
FILES = {"prompt.md": "Answer."}
VERDICT = Verdict(
    decision="accepted",
    why="It is better.",
    claim="better",
    holds_for="this suite",
    exact=True,
    alpha=0.025,
    confidence=1,
    runs=24,
    reused=0,
    cost_usd=3,
    added_cost=None,
    added_latency=None,
    slices={},
    limit=None,
)


def controls(suite="suite", **policy):
    return public.Controls(approvals=1, policy=policy, editable=[], suite=suite, runner="runner")


def registered(**policy):
    return public.AgentRegistered(**STAMP, actor=ANN, digest="v0", files=FILES, controls=controls(**policy))


def received(id="p1", parent="v0", digest="v1"):
    versions = {"parent": parent, "digest": digest, "files": FILES}
    return public.ProposalReceived(
        **STAMP, **versions, proposal=id, authors=[ANN], summary="", claim="better"
    )


def accepted(id="p1", parent="v0", digest="v1"):
    versions = {"parent": parent, "digest": digest}
    judged = public.ProposalJudged(**STAMP, **versions, proposal=id, decision="accepted", reason="")
    return [received(id, parent, digest), judged]


def released():
    release = public.VersionReleased(**STAMP, change="p1", digest="v1", previous="v0", proposals=["p1"])
    return [*accepted(), release]


def start_of(agent):
    question = new_question(agent, next_terms(agent), seed=2**127, at=now())
    return commands.StartJudgement("support", agent.queue_state, question, shortfall=None, enough_left=True)


def judging():
    events = [registered(), received()]
    queued = given(AGENT, *events)
    return [*events, *queued.when(start_of(queued.state)).then(private.JudgementStarted)]


def approve(reviewer=BOB, change="p1", expected=None):
    return commands.ApproveChange("support", reviewer, "", change, expected=expected)


def test_an_unknown_agent_takes_no_command_but_its_registration():
    given(AGENT).when(commands.SubmitProposal("support", received())).then_refused("terret apply", NotFound)
    apply = commands.ApplyControls("support", "c1", ANN, FILES, controls())
    given(AGENT).when(apply).then(public.AgentRegistered)
    given(AGENT, registered()).when(apply).then()


def test_a_new_suite_sends_accepted_proposals_back_and_renews_the_allowance():
    proposed = public.ControlsProposed(**STAMP, change="c1", actor=ANN, controls=controls(suite="new"))
    scenario = given(AGENT, registered(), *accepted(), proposed).when(approve(change="c1"))
    _, changed, _ = scenario.then(public.ChangeApproved, public.ControlsChanged, public.AllowanceRenewed)
    assert changed.stale == ["p1"]


def test_a_step_that_was_worked_out_for_another_queue_does_nothing():
    start = start_of(given(AGENT, registered(), received()).state)
    given(AGENT, *judging()).when(start).then()


def test_a_gate_with_no_attempts_left_drops_the_proposal():
    scenario = given(
        AGENT, registered(attempts=1), private.AttemptForfeited(**STAMP, change="p0"), received()
    )
    [dropped] = scenario.when(start_of(scenario.state)).then(public.ProposalJudged)
    assert "attempts are spent" in dropped.reason


def test_only_the_judgement_under_way_can_give_a_verdict():
    end = commands.EndJudgement("support", judgement=1, runs=24, cost_usd=3, verdict=VERDICT)
    _, judged = given(AGENT, *judging()).when(end).then(private.JudgementEnded, public.ProposalJudged)
    assert (judged.decision, judged.evidence["attempt"]) == ("accepted", 1)
    given(AGENT, *judging()).when(replace(end, judgement=2)).then()


def test_a_rejection_that_is_only_replayed_says_so():
    rejection = VERDICT.model_copy(update={"decision": "rejected"})
    end = commands.EndJudgement("support", judgement=1, runs=24, cost_usd=3, verdict=rejection)
    ended, first = given(AGENT, *judging()).when(end).then(private.JudgementEnded, public.ProposalJudged)
    history = [*judging(), ended, first, received("p2")]
    queued = given(AGENT, *history)
    [resumed] = queued.when(start_of(queued.state)).then(private.JudgementStarted)
    scenario = given(AGENT, *history, resumed).when(replace(end, judgement=2))
    _, second = scenario.then(private.JudgementEnded, public.ProposalJudged)
    assert "terret renew" in second.reason
    assert "terret renew" not in first.reason


@pytest.mark.parametrize("candidates_own", [False, True])
def test_a_failure_costs_an_attempt_only_if_it_is_the_candidates_own(candidates_own):
    failure = commands.JudgementFailure("invalid", "It broke.", candidates_own=candidates_own)
    scenario = given(AGENT, *judging()).when(commands.EndJudgement("support", 1, 2, 0, failure=failure))
    ended, _, _ = scenario.then(private.JudgementEnded, private.FaultFound, public.ProposalJudged)
    assert ended.refunded is not candidates_own


def test_a_stored_question_outlives_a_setting_that_no_longer_exists():
    *events, started = judging()
    stored = started.model_dump_json().replace('"min_gain"', '"retired":1,"min_gain"')
    read = parse_event(started.type, stored.encode())
    assert is_still_needed(given(AGENT, *events, read).state, read)


def test_an_approval_releases_unless_it_is_the_authors_or_out_of_date():
    waiting = given(AGENT, registered(), *accepted())
    waiting.when(approve()).then(public.ChangeApproved, public.VersionReleased)
    waiting.when(approve(ANN)).then_refused("their own change")
    waiting.when(approve(expected="older")).then_refused("Review it again")


def test_an_approval_starts_a_canary_where_the_policy_has_one():
    waiting = given(AGENT, registered(canary={"share": 0.1}), *accepted())
    waiting.when(approve()).then(public.ChangeApproved, public.CanaryStarted)


def test_a_decline_voids_what_was_built_on_the_change():
    scenario = given(AGENT, registered(), *accepted(), *accepted("p2", "v1", "v2"))
    [declined] = scenario.when(commands.DeclineChange("support", BOB, "", "p1")).then(public.ChangeDeclined)
    assert declined.voided == ["p2"]


def test_a_rollback_takes_back_only_the_version_that_it_expects():
    live = given(AGENT, registered(), *released())
    roll_back = commands.RollBack("support", BOB, "", to=None, expected="v1")
    [rolled_back] = live.when(roll_back).then(public.VersionRolledBack)
    assert (rolled_back.digest, rolled_back.undone) == ("v0", ["p1"])
    given(AGENT, registered(), *released(), rolled_back).when(roll_back).then_refused("acted first")


def test_a_snapshot_keeps_each_kind_of_change_in_the_queue():
    pilot = private.PilotRequested(**STAMP, change="pilot", actor=BOB)
    scenario = given(AGENT, registered(), *released(), pilot, received("p2", "v1", "v2"))
    scenario.when(commands.RequestRecheck("support", "again", BOB, None, "better")).then(
        private.RecheckRequested
    )


def test_a_freeze_is_set_once():
    freeze = commands.SetFreeze("support", ANN, "An incident", frozen=True)
    [frozen] = given(AGENT, registered()).when(freeze).then(public.FreezeSet)
    given(AGENT, registered(), frozen).when(freeze).then()
