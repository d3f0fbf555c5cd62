"""A campaign's stream: given these events, when this command, then those events."""

import pytest

from terret.api.proposer import Edit, Proposal, Replace
from terret.events import Actor
from terret.events.proposer import CampaignFinished, CampaignStarted, ProposalDropped, ProposalSubmitted
from terret_proposer.domain import CAMPAIGN
from terret_proposer.domain.campaign import commands, events
from terret_proposer.domain.values import Ending, Plan, StepResult
from terret_trials.config import ProposerConfig
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable
from tests.support.decider import given

ANN = Actor(name="ann")
PLAN = Plan(
    campaign="c1",
    number=0,
    seed=1,
    setup=Setup(agent="support", suite="suite", runner="runner"),
    config=ProposerConfig(rounds=2),
    surface=[Editable(file="prompt.md")],
    min_gain=0.05,
)
EDIT = Edit(changes=[Replace(file="prompt.md", old="", new="Smile.")], summary="Smile")
PROPOSAL = Proposal(id="p1", round=1, parent="parent", summary="Smile", edits=[EDIT])
START = commands.StartCampaign("support", PLAN, 0, ANN)
SUBMIT = commands.SubmitProposal("support", PROPOSAL, {"prompt.md": "Smile."})
END = commands.EndCampaign("support", Ending(stopped="rounds", reason="Done.", runs=3, cost_usd=1))


def after(*earlier_commands):
    history = []
    for command in earlier_commands:
        history += CAMPAIGN.decide(CAMPAIGN.fold(None, history), command)
    return given(CAMPAIGN, *history)


def test_a_campaign_keeps_its_plan_though_a_setting_is_removed():
    planned, _ = given(CAMPAIGN).when(START).then(events.CampaignPlanned, CampaignStarted)
    planned.plan.config["removed"] = True
    assert given(CAMPAIGN, planned).state.plan == PLAN


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (commands.RecordStep("support", "1/mining", StepResult(value=[])), [events.StepTaken]),
        (commands.DropProposal("support", PROPOSAL, "diff"), [events.ProposalMade, ProposalDropped]),
        (SUBMIT, [events.ProposalMade, ProposalSubmitted]),
        (commands.CancelCampaign("support", ANN), [events.CancelRequested]),
        (END, [events.CampaignEnded, CampaignFinished]),
    ],
)
def test_a_command_acts_once_and_only_while_the_campaign_runs(command, expected):
    given(CAMPAIGN).when(command).then_refused("no such campaign")
    after(START).when(command).then(*expected)
    after(START, command).when(command).then()
    after(START, END).when(command).then()


def test_the_gates_answer_is_recorded_once_even_after_the_end():
    answer = commands.RecordAnswer("support", "p1", accepted=True, fault=False)
    after(START, SUBMIT, END).when(answer).then(events.AnswerNoted)
    answered = after(START, SUBMIT, END, answer)
    answered.when(answer).then()
    assert answered.state.proposals["p1"].decision == "accepted"
