"""Takes in what the gate and the preferences service tell."""

from typing import Any

from sqlalchemy import select

from terret.api.proposer import SharedPreference
from terret.events import Event, gate, preferences
from terret_proposer import agent, campaign, events
from terret_proposer.tables import proposals
from terret_proposer.weaknesses import Outcomes
from terret_runtime.eventlog.transaction import Transaction


async def hear(transaction: Transaction, event: Event) -> None:
    stamp: dict[str, Any] = {"agent": event.agent, "at": event.at}
    if isinstance(event, gate.ProposalAnswered):
        mine = select(proposals.c.campaign).where(proposals.c.id == event.proposal)
        if owner := await transaction.sql.scalar(mine):
            await transaction.append(campaign.stream(owner), [events.AnswerNoted(**dict(event))])
    elif note := _note(event, stamp):
        await transaction.handle(agent.AGENT, agent.stream(event.agent), note)


def _note(event: Event, stamp: dict[str, Any]) -> Event | None:
    match event:
        case gate.AgentAnnounced():
            return events.ControlsNoted.model_validate(dict(event, surface=event.editable))
        case gate.BestMoved():
            return events.BestNoted(**stamp, digest=event.digest, files=event.files)
        case gate.AdmissionChanged():
            return events.AdmissionNoted(**stamp, open=event.open)
        case preferences.OutcomesCounted():
            outcomes = Outcomes(count=event.count, score=event.score, cost_usd=event.cost_usd)
            return events.OutcomesNoted(**stamp, task=event.task, outcomes=outcomes)
        case preferences.PreferenceShared():
            preference = SharedPreference(**event.model_dump(include=set(SharedPreference.model_fields)))
            return events.PreferenceNoted(**stamp, preference=preference)
    return None
