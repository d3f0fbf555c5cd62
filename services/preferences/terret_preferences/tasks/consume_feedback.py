"""Takes in the feedback that agents publish on NATS."""

from terret_preferences.application import PreferenceService
from terret_preferences.ingest.stream import FeedbackStream


async def consume_feedback(stream: FeedbackStream, service: PreferenceService) -> None:
    """Take each batch in order. Only the leader does, so that the order holds."""
    await stream.consume(service.take_published)
