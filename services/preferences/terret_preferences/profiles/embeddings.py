"""The stored vectors of users' words, which spare `context` from embedding more than the request."""

from collections.abc import Collection, Iterable
from hashlib import blake2b

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from terret_preferences.interpretation import embedding_model, text_embedder
from terret_preferences.tables import embeddings
from terret_runtime.database import Database

Vectors = dict[bytes, bytes]
"""A vector of one byte a dimension, by the digest of its model and text. So none can be out of date."""

_stored_vectors = select(embeddings.c.vectors).where(embeddings.c.who == bindparam("who"))


async def look_up_vectors(database: Database, who: str) -> Vectors:
    """The vectors that are stored for a user."""
    rows = await database.look_up(_stored_vectors, {"who": who})
    for (stored,) in rows:
        if stored:
            return msgspec.msgpack.decode(stored, type=Vectors)
    return {}


def encode_vectors(vectors: Vectors) -> bytes:
    """The vectors as `embeddings.vectors` holds them."""
    return msgspec.msgpack.encode(vectors)


def embed(texts: Iterable[str], known: Vectors) -> Vectors:
    """The vector of each text. It blocks for those that are not `known`."""
    return {digest_of(text): known.get(digest_of(text)) or _quantised(text) for text in texts}


def unit_rows(texts: Collection[str], known: Vectors) -> NDArray[np.float32]:
    """A matrix with a unit vector for each of one or more texts. It blocks as `embed` does."""
    packed = b"".join(known.get(digest_of(text)) or _quantised(text) for text in texts)
    rows = np.frombuffer(packed, np.int8).reshape(len(texts), -1).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def digest_of(text: str) -> bytes:
    """The key of a text's vector."""
    return blake2b(f"{embedding_model()}\0{text}".encode(errors="replace"), digest_size=8).digest()


def _quantised(text: str) -> bytes:
    vector = text_embedder()(text)
    scaled = vector * (127 / np.abs(vector).max())
    return bytes(scaled.round().astype(np.int8))
