"""Says what kind of thing a sentence is, by a small network on the encoder's output.

services/preferences/training has the text that it was fitted to, and the script that writes its weights.
"""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from terret.embedding import Vector
from terret.errors import Unavailable

if TYPE_CHECKING:
    from terret_preferences.interpretation.encoder import SentenceEncoder

WEIGHTS = Path(__file__).with_name("classifier.npz")

Probabilities = dict[str, float]
"""By label. The kinds sum to 1, and so do `safety`, `limit` and `ordinary`."""


def features(tokens: Vector) -> Vector:
    """The mean of a sentence's tokens, and of its first two words, which show its mood in many languages."""
    return np.concatenate([tokens.mean(axis=0), tokens[1:3].mean(axis=0)])


class Classifier:
    """Classifies sentences. The encoder is loaded, and if need be fetched, at the first."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._encoder: SentenceEncoder | None = None
        self._loading = threading.Lock()
        with np.load(WEIGHTS) as saved:
            self._labels = {head: saved[f"{head}.labels"].tolist() for head in ("kind", "need")}
            self._weights = {name: saved[name].astype(np.float32) for name in saved if "labels" not in name}

    def __call__(self, sentence: str) -> Probabilities:
        """Raises `Unavailable` if the encoder cannot be loaded."""
        described = features(self.load().encode(sentence))
        standardised = (described - self._weights["mean"]) / self._weights["scale"]
        return self._predict("kind", standardised) | self._predict("need", standardised)

    def load(self) -> "SentenceEncoder":
        """The encoder. The first call blocks for as long as it takes to fetch."""
        with self._loading:
            if self._encoder is None:
                self._encoder = _load_encoder(self._folder)
            return self._encoder

    def _predict(self, head: str, inputs: Vector) -> Probabilities:
        weights = self._weights
        hidden = np.maximum(inputs @ weights[f"{head}.hidden"] + weights[f"{head}.hidden_bias"], 0)
        scores = hidden @ weights[f"{head}.output"] + weights[f"{head}.output_bias"]
        odds = np.exp(scores - scores.max())
        return dict(zip(self._labels[head], (odds / odds.sum()).tolist(), strict=True))


@cache
def classifier(folder: Path | None = None) -> Classifier:
    """The process's one `Classifier` on the encoder in a folder, or on the one from the model hub."""
    return Classifier(folder)


def _load_encoder(folder: Path | None) -> "SentenceEncoder":
    from terret_preferences.interpretation.encoder import MODEL, SentenceEncoder  # slow to import

    try:
        return SentenceEncoder(folder)
    except Exception as error:  # the libraries share no narrower class
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise Unavailable(
            f"The encoder that reads messages cannot be loaded: {cause}. Let this machine reach the model hub "
            f"once, or set TERRET_READER_ENCODER to a folder with tokenizer.json and model.safetensors of {MODEL}."
        ) from error
