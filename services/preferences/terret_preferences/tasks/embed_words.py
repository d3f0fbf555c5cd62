"""Stores the vectors of users' words after these change, and after an upgrade or a change of model."""

from terret_preferences.application import PreferenceService


async def embed_words(service: PreferenceService) -> None:
    """Embed each user's words whenever some are new."""
    await service.indexer.mark_other_models()
    while whos := await service.log.changed.until(service.indexer.unindexed_users):
        await service.indexer.index(whos)
