"""What the proposer knows of an agent: from `terret apply`, from the gate, and from production."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from terret.api.proposer import SharedPreference
from terret.events import Event
from terret_proposer import events
from terret_proposer.search import Situation
from terret_proposer.weaknesses import Outcomes
from terret_runtime.eventlog.decider import Decider
from terret_trials.config import ProposerConfig
from terret_trials.runs import Setup
from terret_trials.surface.rules import Editable

REMEMBERED_OUTCOMES = 1_000
"""Of each kind of task. Older ones fade, so that a weakness that was mended goes away."""
MOST_TASKS = 1_000


@dataclass(frozen=True)
class Agent:
    setup: Setup | None = None
    config: ProposerConfig = field(default_factory=ProposerConfig)
    surface: tuple[Editable, ...] = ()
    min_gain: float = 0
    best: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    open: bool = True
    epoch: int = 0
    """Rises when the gate's controls change or its attempts are renewed: it may then answer differently."""
    tasks: Mapping[str, Outcomes] = field(default_factory=dict)
    preferences: tuple[SharedPreference, ...] = ()
    """Oldest first."""

    @property
    def situation(self) -> Situation:
        return Situation(best=self.best, open=self.open, tasks=dict(self.tasks), preferences=self.preferences)


def stream(agent: str) -> str:
    return f"agent/{agent}"


def decide(agent: Agent, news: Event) -> Sequence[Event]:
    """These are facts, decided elsewhere. One that tells nothing new is left out."""
    return [] if evolve(agent, news) == agent else [news]


def evolve(agent: Agent, event: Event) -> Agent:
    match event:
        case events.AgentConfigured():
            return replace(agent, setup=event.setup, config=event.config)
        case events.ControlsNoted():
            return replace(agent, surface=event.surface, min_gain=event.min_gain, epoch=agent.epoch + 1)
        case events.BestNoted():
            return replace(agent, best=event.digest, files=event.files)
        case events.AdmissionNoted():
            return replace(agent, open=event.open, epoch=agent.epoch + (event.open and not agent.open))
        case events.OutcomesNoted():
            others = [item for item in agent.tasks.items() if item[0] != event.task][1 - MOST_TASKS :]
            return replace(
                agent, tasks=dict(others) | {event.task: _pooled(agent.tasks.get(event.task), event.outcomes)}
            )
        case events.PreferenceNoted(preference=new):
            older = (
                p
                for p in agent.preferences
                if (p.aspect, p.value, p.task) != (new.aspect, new.value, new.task)
            )
            return replace(agent, preferences=(*older, new))
    return agent


def _pooled(old: Outcomes | None, new: Outcomes) -> Outcomes:
    if not old or (kept := min(old.count, REMEMBERED_OUTCOMES - new.count)) <= 0:
        return new
    return Outcomes(
        count=kept + new.count,
        score=(old.score * kept + new.score * new.count) / (kept + new.count),
        cost_usd=old.cost_usd * kept / old.count + new.cost_usd,
    )


AGENT = Decider(Agent(), decide, evolve)
