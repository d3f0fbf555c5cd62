"""The vectors by which the service compares requests, tasks and preferences."""

import os

from terret.embedding import DEFAULT_MODEL, Embedder, embedder


def embedding_model() -> str:
    """The model's name or folder. A stored vector is comparable only with those of the same model."""
    return os.environ.get("TERRET_EMBEDDING_MODEL") or DEFAULT_MODEL


def text_embedder() -> Embedder:
    """The process's embedder, which skills use too. It blocks, and raises `Unavailable` with no model."""
    return embedder(embedding_model())
