"""The proposer's use cases. Routes, handlers and tasks all go through them."""

from terret_proposer.application.service import ProposerService

__all__ = ["ProposerService"]
