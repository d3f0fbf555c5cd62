"""Who may say what to whom on NATS. Accounts, permissions and streams all follow from this page."""

from typing import NamedTuple

from terret.events import TYPES
from terret_runtime.pools import DEFAULT_POOL


class Feed(NamedTuple):
    """One service's events for one other, in order, on a stream of their own."""

    owner: str
    reader: str

    @property
    def stream(self) -> str:
        return f"{self.owner}_{self.reader}".upper()

    @property
    def subjects(self) -> list[str]:
        return sorted({kind.subject for kind in TYPES.values() if (kind.owner, kind.reader) == self})

    @property
    def resend(self) -> "Call":
        """How the reader says where it stands, so that the owner can fill a gap."""
        return Call(self.reader, self.owner, f"terret.{self.owner}.resend.{self.reader}")

    @property
    def receipt(self) -> "Call":
        """How the owner asks where the reader stands, to learn whether its own database has gone back."""
        return Call(self.owner, self.reader, f"terret.{self.reader}.received.{self.owner}")


class Call(NamedTuple):
    """A plain message from one account to another, with or without a reply."""

    caller: str
    answerer: str
    subject: str


class Queue(NamedTuple):
    """A stream that its owner alone reads, through the consumer that is named after the owner."""

    owner: str
    stream: str
    subject: str


def grant_report(service: str) -> Call:
    """How a service says which roles it honours. On the feeds, one grant would be four entries."""
    return Call(service, "ledger", f"terret.ledger.grants.{service}")


FEEDS = sorted({Feed(kind.owner, kind.reader) for kind in TYPES.values() if kind.reader})
WITNESS = Call("ledger", "gate", "terret.gate.witness")
HISTORY = Call("gate", "ledger", "terret.ledger.history")
"""How a gate that was restored from a backup gets back the events that it had told the ledger."""
GRANT_REPORTS = [grant_report(name) for name in ("proposer", "gate", "preferences")]
CALLS = [
    WITNESS,
    HISTORY,
    *GRANT_REPORTS,
    *(feed.resend for feed in FEEDS),
    *(feed.receipt for feed in FEEDS),
]
JOBS = {
    name: Queue(name, f"{name.upper()}_JOBS", f"terret.{name}.job.queued") for name in ("proposer", "gate")
}
POOL_JOBS = {name: Queue(name, f"{name.upper()}_POOL_JOBS", f"terret.{name}.job.pool.*") for name in JOBS}
"""The jobs of all pools but the default one. Each pool has a subject, and a consumer of its own name."""
FEEDBACK = Queue("preferences", "FEEDBACK", "terret.feedback.*")
QUEUES = [*JOBS.values(), FEEDBACK]

AGENT_SUBJECTS = ("terret.feedback.{agent}", "terret.skills.{agent}.*")
"""All that an agent's credentials can publish. The preferences service receives it."""


class JobRoute(NamedTuple):
    """The way from a service to one pool of its workers."""

    subject: str
    stream: str
    consumer: str


def job_route(service: str, pool: str) -> JobRoute:
    """Where a pool's jobs are published, and where its workers take them."""
    if pool == DEFAULT_POOL:
        return JobRoute(JOBS[service].subject, JOBS[service].stream, service)
    return JobRoute(POOL_JOBS[service].subject.replace("*", pool), POOL_JOBS[service].stream, pool)


def inbox(service: str) -> str:
    return f"_INBOX_{service}"


def signal(service: str, name: str) -> str:
    """A subject for one service's replicas and workers to talk among themselves."""
    return f"terret.{service}.signal.{name}"
