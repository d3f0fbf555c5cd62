"""An agent's releases as people read them: named, dated and scored."""

from dataclasses import dataclass

from terret_ledger.chain.view import Chain
from terret_ledger.descriptions.phrases import version_name
from terret_ledger.domain.state import Agent, GovernanceState, Serving
from terret_ledger.queries.versions import find_agent


@dataclass(frozen=True)
class NamedVersion:
    """A version, the change that made it, and its own score on the held-out suite if a verdict gave one."""

    digest: str
    name: str
    change: str
    score: float | None


@dataclass(frozen=True)
class ServedPeriod:
    """A stretch of time in which an agent was served the same, and the title of the entry that began it."""

    serving: Serving
    until: str | None
    cause: str


async def named_versions(chain: Chain, agent: str) -> dict[str, NamedVersion]:
    """Every recorded version by its digest, oldest first."""
    known = await find_agent(chain, agent)
    scores = _scores(chain.state, known)
    labels = sorted(known.labels.items(), key=lambda item: item[1].time)
    return {
        digest: NamedVersion(digest, version_name(known, digest), label.change, scores.get(digest))
        for digest, label in labels
    }


async def served_periods(chain: Chain, agent: str) -> list[ServedPeriod]:
    """Each release, rollback and canary, oldest first."""
    known = await find_agent(chain, agent)
    descriptions = chain.catalog.descriptions([serving.entry for serving in known.timeline])
    ends: list[str | None] = [serving.since for serving in known.timeline[1:]]
    return [
        ServedPeriod(serving, until, descriptions[serving.entry].title)
        for serving, until in zip(known.timeline, [*ends, None], strict=True)
    ]


def _scores(state: GovernanceState, agent: Agent) -> dict[str, float]:
    """Each released version's score from its own verdict, or else from one in which it was the baseline."""
    keys = sorted(key for release in agent.releases.values() for key in release.changes)
    scores: dict[str, float] = {}
    for change in (state.changes[key] for key in keys):
        if change.measured:
            arms = ((change.digest, change.measured.candidate), (change.parent, change.measured.baseline))
            for digest, totals in arms:
                if digest and isinstance(totals, dict) and isinstance(totals.get("score"), int | float):
                    scores.setdefault(digest, totals["score"])
    return scores
