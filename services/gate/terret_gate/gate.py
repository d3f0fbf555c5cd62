"""The one way in which anything about an agent changes: a command is decided, and the others are told."""

from collections.abc import Sequence

from prometheus_client import Counter

from terret.events import Event
from terret.events.gate import BestMoved, ProposalJudged
from terret_gate import announcements
from terret_gate.agent import AGENT, Agent, Command, unknown
from terret_gate.screening import screen, screened_alike
from terret_gate.versions import files_of
from terret_runtime.eventlog.transaction import Transaction
from terret_runtime.service import Runtime
from terret_trials.queue.store import Trials

__all__ = ["NOTICES", "Gate", "files_of", "handle", "stream"]

NOTICES = "notices"
VERDICTS = Counter("terret_verdicts", "Proposals that this replica has decided.", ["decision"])


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.log, self.database = runtime, runtime.log, runtime.database
        self.trials = Trials(runtime)

    async def agent(self, name: str) -> Agent:
        if not (agent := await self.log.load(AGENT, stream(name))).registered:
            raise unknown(name)
        return agent

    async def do(self, command: Command) -> Sequence[Event]:
        """Handle a command. It is screened first, so that a long scan does not hold up other writers."""
        seen = await self.log.load(AGENT, stream(command.agent))
        async with self.database.read() as sql:
            screened = await screen(sql, seen, command)
        async with self.log.transaction() as transaction:
            agent = await transaction.load(AGENT, stream(command.agent))
            if screened_alike(agent, seen):
                return await _record(transaction, agent, screened)
            return await handle(transaction, command)

    async def files(self, agent: str, digest: str) -> dict[str, str]:
        async with self.database.read() as sql:
            return await files_of(sql, agent, digest)


def stream(agent: str) -> str:
    return f"agent/{agent}"


async def handle(transaction: Transaction, command: Command) -> Sequence[Event]:
    """Screen a command for held-out text, and record what it causes."""
    agent = await transaction.load(AGENT, stream(command.agent))
    return await _record(transaction, agent, await screen(transaction.sql, agent, command))


async def _record(transaction: Transaction, before: Agent, command: Command) -> Sequence[Event]:
    name, stamp = command.agent, command.stamp
    if not (events := await transaction.handle(AGENT, stream(name), command)):
        return events
    after = await transaction.load(AGENT, stream(name))
    news = [
        *announcements.for_proposer(before, events, after, stamp),
        *announcements.for_preferences(before, after, stamp),
    ]
    if after.best != before.best:
        files = await files_of(transaction.sql, name, after.best)
        news.insert(0, BestMoved(**stamp, digest=after.best, files=files))
    notices = [*announcements.for_people(before, events, after, stamp)]
    for where, told in ((f"news/{name}", news), (NOTICES, notices)):
        if told:
            await transaction.append(where, told)
    for event in events:
        if isinstance(event, ProposalJudged):
            transaction.after_commit.append(VERDICTS.labels(event.decision).inc)
    return events
