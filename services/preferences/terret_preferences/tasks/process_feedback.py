"""Applies the feedback that no sender waits for: what a model reads, and what a crash has left pending."""

from terret_preferences.application import PreferenceService


async def process_feedback(service: PreferenceService) -> None:
    """Interpret and apply feedback whenever some is pending."""
    while await service.log.changed.until(service.pipeline.oldest_pending_received):
        await service.pipeline.process_pending()
