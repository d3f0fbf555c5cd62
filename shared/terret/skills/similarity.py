"""How similar a request is to each skill and domain, by meaning and by shared words."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from terret.embedding import MAX_CHARACTERS, Embed, Vector
from terret.skills.catalogue import Domain
from terret.skills.vocabulary import FILLER
from terret.skills.words import spaced, words

WORD_WEIGHT = 0.5
"""What shared words add at most. They catch the rare terms, such as file types, that an embedding blurs."""
STEM_LETTERS = 7
MAX_PHRASES = 32
_PHRASE_END = re.compile(r"[.!?;:](?:\s|$)|[,()]|\s(?:and|or)\s")
_ENDING = re.compile(rb"(?<=\w{3})(?:ing|ed|es|e|s)$")


class WordIndex:
    """The cosine between a request's words and each document's, with rare words weighing more."""

    def __init__(self, documents: Sequence[str]) -> None:
        self._count = len(documents)
        holders = defaultdict(list)
        for index, document in enumerate(documents):
            for stem in _stems(document):
                holders[stem].append(index)
        self._holders = {stem: np.array(indexes) for stem, indexes in holders.items()}
        self._squared_lengths = np.full(self._count, 1e-9)
        for stem, indexes in self._holders.items():
            self._squared_lengths[indexes] += self._squared_weight(stem)

    def cosines(self, query: str) -> NDArray[np.float64]:
        """A number from 0 to 1 for each document."""
        products = np.zeros(self._count)
        squared_length = 1e-9
        for stem in _stems(query[:MAX_CHARACTERS]):
            weight = self._squared_weight(stem)
            squared_length += weight
            if stem in self._holders:
                products[self._holders[stem]] += weight
        products /= np.sqrt(squared_length * self._squared_lengths)
        return products

    def _squared_weight(self, stem: bytes) -> float:
        """The square of a word's inverse document frequency."""
        frequency = len(self._holders.get(stem, ()))
        return math.log((self._count + 1) / (frequency + 0.5)) ** 2


class SkillIndex:
    """The descriptions and examples of some domains' skills, ready to be compared with requests."""

    def __init__(self, domains: Sequence[Domain], embed: Embed) -> None:
        documents = []
        by_skill = []
        for domain in domains:
            for name, skill in domain.skills.items():
                texts = [name, spaced(name), *skill.aliases, skill.description, *skill.examples]
                documents.append(" ".join(texts))
                examples = [embed(example) for example in skill.examples]
                by_skill.append([_embed_description(name, skill.description, embed), *examples])
        self._words = WordIndex(documents)
        self._names = np.array([embed(spaced(domain.name)) for domain in domains])
        self._texts = np.array([vector for vectors in by_skill for vector in vectors])
        self._first_texts = _starts([len(vectors) for vectors in by_skill])
        self._first_skills = _starts([len(domain.skills) for domain in domains])
        self._skill_centres = np.array([_centre(vectors) for vectors in by_skill])

    def skill_scores(self, query: str, vector: Vector) -> NDArray[np.float64]:
        """Each skill's similarity to a request, of which `vector` is the embedding."""
        nearest_text = np.maximum.reduceat(self._texts @ vector, self._first_texts)
        by_meaning = (nearest_text + self._skill_centres @ vector) / 2
        scores: NDArray[np.float64] = by_meaning + WORD_WEIGHT * self._words.cosines(query)
        return scores

    def name_scores(self, vector: Vector) -> Vector:
        """The similarity of each domain's bare name to a request."""
        return self._names @ vector

    def domain_scores(self, query: str, vector: Vector) -> NDArray[np.float64]:
        """Each domain's similarity to a request: that of its best skill, or of its name."""
        best_skill = np.maximum.reduceat(self.skill_scores(query, vector), self._first_skills)
        scores: NDArray[np.float64] = np.maximum(best_skill, self.name_scores(vector))
        return scores


def _embed_description(name: str, description: str, embed: Embed) -> Vector:
    """The mean of a whole description's embedding and its phrases'.

    A description lists many things that a skill does. Embedded whole, its opening words drown the later ones.
    """
    title = spaced(name).replace("-", " ")
    phrases = [phrase.strip() for phrase in _PHRASE_END.split(description)]
    phrases = [phrase for phrase in phrases if len(phrase) > 2][:MAX_PHRASES]
    by_phrase = _centre([embed(phrase) for phrase in (title, *phrases)])
    return _centre([embed(f"{title}: {description}"), by_phrase])


def _stems(text: str) -> list[bytes]:
    """A text's distinct words, cut short so that "merging" and "merges" are one."""
    stems = {_ENDING.sub(b"", word)[:STEM_LETTERS] for word in words(text) if word not in FILLER}
    return sorted(stems)


def _centre(vectors: Sequence[Vector]) -> Vector:
    total: Vector = np.sum(vectors, axis=0)
    return total / np.linalg.norm(total)


def _starts(sizes: Sequence[int]) -> NDArray[np.int64]:
    """Where each group begins, when groups of these sizes are laid end to end."""
    return np.cumsum([0, *sizes[:-1]])
