"""Finds what is wrong with an edit before a run is paid for. Only `Critic.review` needs a model."""

from terret_proposer.search.critic.critic import Critic
from terret_proposer.search.critic.leaks import LeakFinder

__all__ = ["Critic", "LeakFinder"]
