"""The leading replica works through each agent's queue: one judgement at a time, the agents side by side."""

import asyncio
import hmac
from dataclasses import replace
from functools import partial

from sqlalchemy import select

from terret.api.gate.changes import UNDECIDED
from terret.errors import Refused
from terret.model import now
from terret_gate.agent import Agent
from terret_gate.agent.judgements import Drop, Rebase, Start
from terret_gate.agent.questions import ask
from terret_gate.agent.state import Proposal, id_of
from terret_gate.events import JudgementStarted, RecheckRequested, Terms
from terret_gate.gate import Gate
from terret_gate.hearing import hear
from terret_gate.runs import question
from terret_gate.settings import GateSettings
from terret_gate.statistics import Budget, shortfall
from terret_gate.tables import changes, judgements
from terret_runtime.retry import keep_running
from terret_runtime.telemetry import span
from terret_trials.surface.changes import check_change
from terret_trials.surface.merge import reapply

_busy = select(changes.c.agent).where(changes.c.state.in_(UNDECIDED)).distinct()
_without_verdict = select(judgements.c.agent).where(judgements.c.verdict.is_(None)).distinct()


class Docket:
    def __init__(self, gate: Gate, settings: GateSettings) -> None:
        self._gate, self._settings = gate, settings

    async def run(self) -> None:
        working: set[str] = set()

        async def unattended() -> set[str]:
            async with self._gate.database.read() as sql:
                return set(await sql.scalars(_busy)) - working

        async def attend(name: str) -> None:
            await keep_running(partial(self._clear, name))
            working.remove(name)
            self._gate.log.changed.notify()

        async with asyncio.TaskGroup() as tasks:
            # A judgement whose change was declined while nobody led is in no queue, and has yet to end.
            async with self._gate.database.read() as sql:
                names = set(await sql.scalars(_without_verdict))
            while True:
                working |= names
                for name in names:
                    tasks.create_task(attend(name))
                names = await self._gate.log.changed.until(unattended) or set()

    async def _clear(self, name: str) -> None:
        while (agent := await self._gate.agent(name)).judging or agent.queue:
            change = agent.judging.change if agent.judging else id_of(agent.queue[0])
            async with self._gate.database.read() as sql:
                trace = await sql.scalar(select(changes.c.trace).filter_by(agent=name, id=change))
            with span("judge", trace):
                if agent.judging:
                    await hear(self._gate, self._settings, agent.judging)
                elif await self._is_ready(name, agent) and (terms := agent.next_terms()):
                    await self._judge(name, agent, terms)

    async def _is_ready(self, name: str, agent: Agent) -> bool:
        """Whether the head of the queue can be judged as it is. If not, it is rebased or dropped."""
        if not isinstance(proposal := agent.queue[0], Proposal):
            return True
        files, best = [await self._gate.files(name, digest) for digest in (proposal.digest, agent.best)]
        surface = agent.surface if any(author.machine for author in proposal.authors) else None
        stale = proposal.parent != agent.best
        try:
            if stale:
                parent = await self._gate.files(name, proposal.parent)
                files = await asyncio.to_thread(reapply, parent, files, best)
            await asyncio.to_thread(check_change, surface, best, files)
        except Refused as objection:
            reason = str(objection)
            if stale:
                reason = f"Its parent is no longer best, and it cannot be applied again. {reason}"
                hint = " To have it judged as it is, propose it with `--parent best`."
                reason += hint * proposal.answered
            await self._gate.do(Drop(name, agent, reason))
            return False
        if stale:
            await self._gate.do(Rebase(name, agent, files))
        return not stale

    async def _judge(self, name: str, agent: Agent, terms: Terms) -> None:
        fresh = isinstance(agent.queue[0], RecheckRequested)
        # Candidates that share alpha share their draws too, and so find the stored runs that they need.
        seed = self._seed(name, f"recheck {agent.judgements}" if fresh else f"{terms.baseline} {agent.since}")
        asked = ask(agent, terms, seed, now(), fresh)
        prepared, policy = await question(self._gate, name, asked), terms.policy
        # With its whole alpha: a part that a fault has left must not keep every later proposal out.
        whole = replace(prepared, policy=policy)
        short = None if terms.is_pilot else shortfall(whole, Budget(policy.max_runs, agent.left_usd))
        too_small = short and shortfall(whole, Budget(policy.max_runs, policy.budget_usd))
        for event in await self._gate.do(Start(name, agent, asked, too_small, enough_left=short is None)):
            if isinstance(event, JudgementStarted):
                await hear(self._gate, self._settings, event, prepared)

    def _seed(self, name: str, occasion: str) -> int:
        """Nobody outside can know it, and a gate with the same secret and history draws the same cases."""
        message = f"{name} {occasion}".encode()
        return int.from_bytes(hmac.digest(self._gate.runtime.key("sampling"), message, "sha256")[:16])
