"""An agent's releases and canaries as people read them: numbered, dated, titled and scored."""

from dataclasses import dataclass
from datetime import datetime

from terret.api.gate.changes import Change
from terret.api.gate.verdicts import CanaryVerdict
from terret.events.gate import AgentRegistered, CanaryEnded, CanaryStarted, VersionReleased
from terret_gate.domain.state import Agent
from terret_gate.judging.canary import weigh_canary
from terret_gate.queries.review import changes_in_states
from terret_gate.queries.visibility import sees_evidence, visible_part
from terret_gate.store import GateStore
from terret_runtime.principals import Principal


@dataclass(frozen=True)
class NamedVersion:
    """A version that was released, or that is accepted and may yet be."""

    digest: str
    number: int | None
    """Counts the agent's releases from 1, its registration. None until it is released."""
    at: datetime
    title: str
    change: str | None
    score: float | None = None
    """On held-out cases, for those who see evidence."""
    rolled_back: bool = False


@dataclass(frozen=True)
class Versions:
    """An agent's releases, oldest first, and the names of all its current versions."""

    releases: list[NamedVersion]
    by_digest: dict[str, NamedVersion]


@dataclass(frozen=True)
class ChangeCanary:
    """The canary that a change was last part of."""

    started: CanaryStarted
    ended: CanaryEnded | None
    evidence: CanaryVerdict | None


async def get_versions(store: GateStore, name: str, agent: Agent, caller: Principal) -> Versions:
    """The agent's versions, as this caller may see them."""
    events = await store.events(name, AgentRegistered, VersionReleased)
    async with store.database.read() as sql:
        found = await changes_in_states(sql, name, ("waiting", "canary", "released", "rolled back"))
    changes = {change.id: visible_part(change, caller) for change in found}
    scores = _scores(list(changes.values()))
    in_effect = {release.digest for release in agent.history()}

    released: dict[str, NamedVersion] = {}
    for release, event in zip(agent.releases, events, strict=False):  # the log may be ahead of `agent`
        change = changes.get(release.changes[-1]) if release.changes else None
        version = NamedVersion(
            digest=release.digest,
            number=len(released) + 1,
            at=event.at,
            title=(change.summary or change.id) if change else "The first version",
            change=change.id if change else None,
            score=scores.get(release.digest),
            rolled_back=release.digest not in in_effect,
        )
        released.setdefault(release.digest, version)  # released again, it keeps its number, as in the ledger
    candidates = {
        change.digest: NamedVersion(change.digest, None, change.at, change.summary or change.id, change.id)
        for change in changes.values()
        if change.digest
    }
    return Versions(list(released.values()), candidates | released)


async def get_canary(
    store: GateStore, name: str, agent: Agent, id: str, caller: Principal
) -> ChangeCanary | None:
    """The change's canary, running or ended, if it has had one."""
    started = None
    ended = None
    for event in await store.events(name, CanaryStarted, CanaryEnded):
        if isinstance(event, CanaryStarted) and id in event.proposals:
            started = event
            ended = None
        elif isinstance(event, CanaryEnded) and started and not ended:
            ended = event
    if started is None:
        return None
    evidence = None
    if sees_evidence(caller) and ended and ended.evidence:
        evidence = CanaryVerdict.model_validate(ended.evidence, extra="ignore")
    elif sees_evidence(caller) and not ended and agent.canary:
        evidence = await weigh_canary(store, name, agent.canary, agent.live)
    return ChangeCanary(started, ended, evidence)


def _scores(changes: list[Change]) -> dict[str, float]:
    """Each version's score from its own verdict, or else from one in which it was the baseline."""
    scores: dict[str, float] = {}
    for change in changes:
        evidence = change.evidence or {}
        for digest, arm in ((change.digest, "candidate"), (change.parent, "baseline")):
            totals = evidence.get(arm)
            score = totals.get("score") if isinstance(totals, dict) else None
            if digest and isinstance(score, int | float):
                scores.setdefault(digest, score)
    return scores
