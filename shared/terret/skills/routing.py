"""Which domain a request belongs to.

Descriptions and examples give each domain a likeness to the request. Feedback then adds a logistic regression
on the embedding, whose weights are kept as each user's own bearing, so that erasing a user takes theirs out.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terret.embedding import Vector
from terret.skills import grammar
from terret.skills.catalogue import Catalogue, Domain
from terret.skills.habit import Habit
from terret.skills.memory import Crowd
from terret.skills.names import Mention
from terret.skills.stance import Stance
from terret.skills.words import spaced

Embed = Callable[[str], Vector]

FLOOR = 0.17
"""The likeness under which a domain does not fit."""
SHARPNESS = 25.0
"""Log odds for a whole unit of likeness."""
MOST_SURE = 0.95
BENEFIT = 4.0
"""The log odds by which another domain must lead to outweigh that of a skill that is named."""
STEP = 5.0
"""How far a complete surprise moves the log odds of the same request."""
GRAIN = 1 / 32
"""The log odds that one unit of a bearing stands for. A byte then bounds what one user can sway."""


class Route(NamedTuple):
    domain: Domain | None
    sure: float = 1.0
    """0 where no domain fits, and `domain` is merely the nearest."""
    heading: bytes = b""
    """The request's embedding, a byte for each dimension."""


class Router:
    def __init__(self, catalogue: Catalogue, embed: Embed) -> None:
        self._domains, self._embed = list(catalogue.domains.values()), embed

    def route(
        self,
        query: str,
        text: bytes,
        mentions: Sequence[Mention],
        candidates: Sequence[Mention],
        habits: Mapping[str, Habit],
        crowds: Mapping[str, Crowd],
    ) -> Route:
        """`candidates` are the mentions in the plain `text` that may be requests."""
        if not self._domains or not query.strip():
            return Route(None)
        for wording in _wordings(text, mentions) if mentions else [query]:
            vector = self._embed(wording)
            if (odds := self._odds(vector, habits, crowds)).max() >= 0:
                break
        # To refuse a skill is, as a rule, to want another of its kind.
        if hints := candidates or [each for each in mentions if each.stance is Stance.REFUSED]:
            hinted = max((self._domains.index(each.domain) for each in hints), key=odds.__getitem__)
            if hints[0].stance is Stance.REQUESTED or max(odds[hinted], 0) + BENEFIT > odds.max():
                return Route(self._domains[hinted])
        best = int(odds.argmax())
        heading = (vector * 127 / np.abs(vector).max()).round().astype(np.int8).tobytes()
        if odds[best] < 0:
            return Route(self._domains[best], 0.0, heading)
        sure = 1 / (np.exp(odds - odds[best]).sum() + np.exp(-odds[best]))
        return Route(self._domains[best], MOST_SURE * float(sure), heading)

    def _odds(self, vector: Vector, habits: Mapping[str, Habit], crowds: Mapping[str, Crowd]) -> Vector:
        """The log odds of each domain against none."""
        landmarks, starts, centres = self._map
        likeness = (np.maximum.reduceat(landmarks @ vector, starts) + centres @ vector) / 2
        odds: Vector = SHARPNESS * (likeness - FLOOR)
        for place, domain in enumerate(self._domains):
            habit, crowd = habits.get(domain.name), crowds.get(domain.name)
            own = _along(habit.bearing, vector) if habit else 0.0
            others = crowd.guides - bool(own) if crowd else 0
            odds[place] += own
            if crowd and others > 0:  # more users weigh more, but never in proportion
                odds[place] += (_along(crowd.bearing, vector) - own) / (others + 3) ** 0.5
        return odds

    @cached_property
    def _map(self) -> tuple[Vector, list[int], Vector]:
        """Every text's vector, where each domain's begin, and each domain's centre."""
        groups = [np.array([self._embed(text) for text in _texts(domain)]) for domain in self._domains]
        centres = np.array([group.mean(axis=0) for group in groups])
        starts = np.cumsum([0, *map(len, groups[:-1])]).tolist()
        return np.concatenate(groups), starts, centres / np.linalg.norm(centres, axis=1, keepdims=True)


def steer(habit: Habit, crowd: Crowd, heading: bytes, surprise: float) -> None:
    """One step of the regression. `surprise` is how much likelier the domain proved than it seemed."""
    vector = np.frombuffer(heading, np.int8).astype(np.float32)
    if vector.any() and (crowd.bearing is None or len(crowd.bearing) == len(vector)):
        step = STEP / GRAIN * surprise * vector / np.linalg.norm(vector)
        bearing = step if habit.bearing is None else step + habit.bearing
        crowd.set_bearing(habit, bearing.round().clip(-127, 127).astype(np.int8))


def _along(bearing: NDArray[np.integer] | None, vector: Vector) -> float:
    return GRAIN * float(bearing @ vector) if bearing is not None and len(bearing) == len(vector) else 0.0


def _wordings(text: bytes, mentions: Sequence[Mention]) -> list[str]:
    """The request without its names, which say nothing of what is wanted until they are asked for.

    First comes, if there is one, the wording that also lacks the remarks in which the names stand: of
    "lovely weather, book a table" only the table counts.
    """
    for (start, end), stance in sorted({each.span: each.stance for each in mentions}.items(), reverse=True):
        word = stance in (Stance.WORD, Stance.UNLIKELY)
        text = text[:start] + b"\1" + (text[start:end] if word else b"it") + text[end:]
    clauses = grammar.BREAK.split(text.decode())
    kept = [clause for clause in clauses if "\1" not in clause or grammar.REQUEST.match(clause)]
    wordings = [", ".join(kept)] if kept != clauses and any(map(grammar.REQUEST.match, kept)) else []
    return [wording.replace("\1", "") for wording in [*wordings, text.decode()]]


def _texts(domain: Domain) -> list[str]:
    texts = [spaced(domain.name)]
    for name, skill in domain.skills.items():
        texts += [f"{spaced(domain.name)}. {spaced(name)}: {skill.description}", *skill.examples]
    return texts
