"""The book: all governance entries, folded. Each replica has its own, which no edit of a table can reach."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from terret import harness
from terret.events import Event, gate, proposer
from terret.events.base import Actor
from terret.ledger.entry import Leaf, timestamp
from terret_ledger import grounds
from terret_ledger.catalog import Catalog, Mark
from terret_ledger.changes import (
    Agent,
    Approval,
    Breach,
    Canary,
    Change,
    Kind,
    Lineage,
    Measurement,
    Serving,
    State,
)
from terret_ledger.events import BodyErased, EpochStarted, OwnEvent
from terret_ledger.receipts import Receipts

PROPOSER = Actor(name="proposer", machine=True)
NAMING_CHANGES = ("proposal", "change", "proposals", "voided", "stale")
HEADLINE = ("gain", "low", "high", "runs", "baseline", "candidate", "fixed", "broken", "uncovered")
T = TypeVar("T")


class Book:
    """An event without grounds is listed as a breach and has no effect."""

    def __init__(self, identity: grounds.Identity) -> None:
        self._identity = identity
        self.agents: dict[str, Agent] = {}
        self.tally, self.last = 0, -1
        """How many entries are folded, and the index of the last."""
        self.catalog = Catalog()
        self.changes: list[Change] = []
        """In the order of their first entries. Dropped proposals are in the catalog instead."""
        self.by_id: dict[str, list[Change]] = {}
        self.breaches: list[Breach] = []
        self.epochs: dict[int, EpochStarted] = {}
        self.erased: set[str] = set()
        """Events by name, also those that a new epoch has still to erase again."""
        self.erasures: dict[int, int] = {}
        """For each entry that was erased, the entry that records it."""
        self._refilling_until = ""
        self._receipts = defaultdict[str, Receipts](lambda: Receipts(self.breaches))

    def add(self, leaf: Leaf, event: Event | OwnEvent | None, erased: bool = False) -> None:
        self._leaf, self._erased = leaf, erased
        fields = vars(event) if event else {}
        self._touched = dict.fromkeys(_among((fields.get(key) for key in NAMING_CHANGES), str))
        if isinstance(event, OwnEvent):
            self._note(event)
        elif leaf.sequence and not self._receipts[leaf.source].admit(
            leaf.source, leaf.sequence, leaf.index, leaf.time
        ):
            self._breach(f"Event {leaf.sequence} from the {leaf.source} was recorded again.")
            event = None
        elif event and leaf.source == "gate":
            self._follow(event)
        if leaf.source == "gate":  # or the proposer could add to a change's story by naming its id
            self._cite(has_diff="parent" in fields and "files" in fields)
        actors = [person.name for person in _among(fields.values(), Actor)]
        self.catalog.add(
            Mark(leaf.index, leaf.time, leaf.type, leaf.agent, actors, list(self._touched)),
            _dropped(leaf, event, erased) if isinstance(event, proposer.ProposalDropped) else None,
        )
        self.tally, self.last = self.tally + 1, leaf.index

    def _cite(self, has_diff: bool) -> None:
        for change in (one for name in self._touched for one in self.by_id.get(name, ())):
            if change.agent == self._leaf.agent:
                change.entries.append(self._leaf.index)
                if has_diff:
                    change.diff_entry = self._leaf.index
                if self._erased:
                    change.flag("erased")

    def _note(self, event: OwnEvent) -> None:
        match event:
            case BodyErased():
                self.erased.add(event.event)
                self.erasures[event.entry] = self._leaf.index
            case EpochStarted(lost=(first, last)):
                self.epochs[self._leaf.index] = event
                self.erased.update(event.erased)
                self._refilling_until = self._leaf.time
                self._breach(f"Entries {first} to {last} were signed for and then lost. A new epoch began.")

    def _follow(self, event: Event) -> None:
        if isinstance(event, gate.AgentRegistered):
            self._register(event)
        elif agent := self.agents.get(event.agent):
            self._propose(agent, event)
            self._review(agent, event)
            self._release(agent, event)
        else:
            self._breach("The gate told of an agent that is not registered.")

    def _register(self, event: gate.AgentRegistered) -> None:
        if event.agent in self.agents:
            return self._breach("The agent was registered again. Only its first registration has effect.")
        change = self._open(f"entry-{self._leaf.index}", "registration", [event.actor], "The first version")
        change.digest, change.controls = event.digest, event.controls
        first = Lineage(event.digest, [change], True, None)
        agent = Agent(event.controls, first, {event.digest: first})
        if self._hold(agent, event.digest, event.files):
            self.agents[event.agent] = agent
            self._settle(agent, [change], event)

    def _propose(self, agent: Agent, event: Event) -> None:
        match event:
            case gate.ProposalReceived():
                change = self._open(event.proposal, "proposal", event.authors, event.summary)
                change.claim, change.claimed_gain = event.claim, event.claimed_gain
                change.campaign, change.commit = event.campaign, event.commit
            case gate.EmergencyRequested():
                change = self._open(event.change, "emergency", [event.actor], event.reason)
                change.flag("emergency")
                agent.emergencies.append(change)
            case gate.ControlsProposed():
                change = self._open(event.change, "controls", [event.actor], "A change of the controls")
                change.controls = event.controls
            case _:
                return
        if agent.changes.setdefault(change.id, change) is not change:
            self._breach("The id of an earlier change was used again.", change.id)
        elif not isinstance(event, gate.ControlsProposed):
            change.parent, change.digest, change.ref = event.parent, event.digest, event.ref
            self._hold(agent, event.digest, event.files)

    def _review(self, agent: Agent, event: Event) -> None:
        if not (
            change := agent.changes.get(getattr(event, "proposal", None) or getattr(event, "change", ""))
        ):
            return
        still_open = change.state in ("proposed", "accepted", "rejected", "inconclusive", "canary")
        match event:
            case gate.ProposalRebased() if still_open:
                _reopen(change)
                change.parent, change.digest = event.parent, event.digest
                self._hold(agent, event.digest, event.files)
            case gate.ProposalJudged() if still_open and change.kind == "proposal":
                self._judge(agent, change, event)
            case gate.ChangeApproved():
                change.approvals.append(
                    Approval(event.actor, event.reason, self._leaf.time, self._leaf.index)
                )
            case gate.ChangeDeclined():
                _close(agent, event.voided, "voided")
                _close(agent, [change.id], "declined")
            case gate.ControlsWithdrawn():
                _close(agent, [change.id], "withdrawn")

    def _judge(self, agent: Agent, change: Change, event: gate.ProposalJudged) -> None:
        if event.decision == "accepted" and (event.parent, event.digest) != (change.parent, change.digest):
            return self._breach("A verdict is on other versions than its proposal.", change.id)
        _reopen(change)
        change.state = change.decision = event.decision
        change.reason = event.reason
        if evidence := event.evidence:
            headline = {name: evidence.get(name) for name in HEADLINE}
            change.measured = Measurement(**headline, suite=agent.controls.suite)

    def _release(self, agent: Agent, event: Event) -> None:
        match event:
            case gate.VersionReleased():
                self._go_live(agent, event)
            case gate.CanaryStarted():
                self._start_canary(agent, event)
            case gate.CanaryEnded():
                if not event.promoted:
                    for change in agent.tried:
                        change.state = "rolled back"
                        change.flag("rolled_back")
                    agent.tried = []
                    _close(agent, event.voided, "voided")
                self._serve(agent, event)
            case gate.VersionRolledBack():
                self._roll_back(agent, event)
            case gate.ControlsChanged():
                self._change_controls(agent, event)
            case gate.FreezeSet():
                agent.frozen = event.frozen

    def _go_live(self, agent: Agent, event: gate.VersionReleased) -> None:
        against = grounds.against_emergency if event.emergency else grounds.against_release
        if fault := against(agent, event, self._identity):
            return self._breach(f"A release was not served: {fault}.", event.change)
        chain = [agent.changes[one] for one in ([event.change] if event.emergency else event.proposals)]
        agent.lineage = Lineage(event.digest, chain, self._weigh(chain), agent.lineage)
        agent.once_live[event.digest] = agent.lineage
        self._settle(agent, chain, event)

    def _start_canary(self, agent: Agent, event: gate.CanaryStarted) -> None:
        if fault := grounds.against_release(agent, event, self._identity):
            return self._breach(f"A canary was not served: {fault}.", event.change)
        agent.tried = [agent.changes[one] for one in event.proposals]
        self._weigh(agent.tried)
        for change in agent.tried:
            change.state = "canary"
        self._serve(agent, event, Canary(event.digest, event.share, event.salt))

    def _roll_back(self, agent: Agent, event: gate.VersionRolledBack) -> None:
        change = self._open(f"entry-{self._leaf.index}", "rollback", [event.actor], event.reason)
        change.parent, change.digest = agent.live, event.digest
        earlier = (step for step in ancestry(agent.lineage) if step.digest == event.digest)
        if not (target := next(earlier, agent.once_live.get(event.digest))):
            return self._breach("A rollback was not served: its version was never live.", change.id)
        if event.files:  # those of its first entry may have been erased
            self._hold(agent, event.digest, event.files)
        kept = {one.id: one for one in _made_of(target)}
        for undone in [*_made_of(agent.lineage), *agent.tried]:
            if undone.id not in kept:
                undone.state = "rolled back"
                undone.flag("rolled_back")
                self._touched[undone.id] = None
        for restored in kept.values():
            restored.state = "released"
        _close(agent, event.voided, "voided")
        agent.lineage = target
        self._settle(agent, [change], event)

    def _change_controls(self, agent: Agent, event: gate.ControlsChanged) -> None:
        if self._erased and event.change in agent.changes:
            agent.changes[event.change].flag("erased")
        if fault := grounds.against_controls(agent, event, self._identity):
            return self._breach(f"A change of the controls was not honoured: {fault}.", event.change)
        change, agent.controls = agent.changes[event.change], event.controls
        self._weigh([change])
        self._take_effect(agent, [change], event)

    def _settle(self, agent: Agent, chain: list[Change], event: Event) -> None:
        """The live version has moved, which ends any canary, and the emergencies that were built on it."""
        agent.tried = []
        self._take_effect(agent, chain, event)
        _close(agent, [one.id for one in agent.emergencies if one.parent != agent.live], "voided")
        agent.emergencies = [one for one in agent.emergencies if one.state == "proposed"]
        self._serve(agent, event)

    def _take_effect(self, agent: Agent, chain: list[Change], event: Event) -> None:
        for change in chain:
            change.state = "applied" if change.kind == "rollback" else "released"
            change.released_with, change.released_at = chain[-1].id, self._when(event)
        for stale in map(agent.changes.get, getattr(event, "stale", ())):
            if stale and stale.state in ("accepted", "canary"):
                _reopen(stale)

    def _serve(self, agent: Agent, event: Event, canary: Canary | None = None) -> None:
        since = max(self._when(event), agent.timeline[-1].since if agent.timeline else "")
        index, sequence = self._leaf.index, self._leaf.sequence or 0
        agent.timeline.append(Serving(since, index, sequence, timestamp(event.at), agent.live, canary))

    def _when(self, event: Event) -> str:
        """An entry that is recorded again after a loss took effect long before that."""
        at = timestamp(event.at)
        return at if at < self._refilling_until else self._leaf.time

    def _weigh(self, chain: list[Change]) -> bool:
        """Flag a chain unless a person approved it who is known to be none of its authors."""
        people = grounds.independent(chain, self._identity)
        reviewed = any(not person.single_operator for person in people)
        for change in chain[:-1]:  # they ship on the approvals of the last
            for approval in chain[-1].approvals:
                if approval not in change.approvals:
                    change.approvals.append(approval)
                    insort(change.entries, approval.entry)
        for change in () if reviewed else chain:
            change.flag("unreviewed")
            if people:
                change.flag("single_operator")
        return reviewed

    def _open(self, id: str, kind: Kind, authors: list[Actor], summary: str) -> Change:
        self.changes.append(
            change := Change(id, str(self._leaf.agent), kind, authors, summary, self._leaf.time)
        )
        self.by_id.setdefault(id, []).append(change)
        self._touched[id] = None
        return change

    def _hold(self, agent: Agent, digest: str, files: dict[str, str]) -> bool:
        if sound := self._erased or harness.digest(files) == digest:
            agent.holders.setdefault(digest, []).append(self._leaf.index)
        else:
            self._breach("The files of a version do not have its digest.", next(iter(self._touched)))
        return sound

    def _breach(self, what: str, id: str | None = None) -> None:
        self.breaches.append(Breach(self._leaf.index, self._leaf.time, self._leaf.agent, id, what))
        for change in self.by_id.get(id or "", ()):
            if change.agent == self._leaf.agent:
                change.flag("breach")


def ancestry(lineage: Lineage | None) -> Iterator[Lineage]:
    while lineage:
        yield lineage
        lineage = lineage.before


def _among(values: Iterable[object], kind: type[T]) -> Iterator[T]:
    """Those of one kind, alone or in a list. It must bear with events that it has never heard of."""
    for value in values:
        yield from (one for one in (value if isinstance(value, list) else [value]) if isinstance(one, kind))


def _dropped(leaf: Leaf, event: proposer.ProposalDropped, erased: bool) -> Change:
    authors = [PROPOSER, event.started_by]
    change = Change(event.proposal, event.agent, "proposal", authors, event.summary, leaf.time, "dropped")
    change.decision, change.reason, change.claimed_gain = "dropped", event.reason, event.claimed_gain
    change.parent, change.campaign = event.parent, event.campaign
    change.entries, change.diff_entry, change.flags = [leaf.index], leaf.index, ["erased"] if erased else []
    return change


def _made_of(lineage: Lineage) -> list[Change]:
    return [change for step in ancestry(lineage) for change in step.changes]


def _reopen(change: Change) -> None:
    change.state, change.approvals = "proposed", []
    change.decision = change.reason = change.measured = None


def _close(agent: Agent, ids: Iterable[str], state: State) -> None:
    for change in filter(None, map(agent.changes.get, ids)):
        if change.state not in ("released", "rolled back"):
            change.state = state
