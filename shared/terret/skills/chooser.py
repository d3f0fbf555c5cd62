"""The chooser. Language finds the domain and a named skill; descriptions and rewards find the default."""

import copy
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, Self

import msgspec
from pydantic import ValidationError

from terret.api.skills import MAX_QUERY_CHARS, ChooserOptions, Estimator, Skills, Summary
from terret.embedding import DEFAULT_MODEL, Embed, Embedder, embedder
from terret.errors import Invalid, TooLarge, explain
from terret.files import write_atomically
from terret.model import Model
from terret.skills.catalogue import Catalogue, Domain, GivenSkills
from terret.skills.choice import Choice, Receipt, Tally
from terret.skills.learning import learn_correction, learn_reward
from terret.skills.matching import Matcher, is_worth_matching
from terret.skills.memory import Memory
from terret.skills.reading import ChatModel, Reading, RequestReader
from terret.skills.routing import Request, Route
from terret.skills.selection import rank, select

FORMAT = "terret.skills.v1"


class Chooser:
    """Chooses a skill for each request, and learns each user's habits. Threads may share it.

    `embedding` is a folder, a name on the model hub, or a function.
    """

    def __init__(
        self,
        skills: GivenSkills,
        *,
        seed: int | None = None,
        estimator: Estimator = "bayes",
        exploration: float = 1.0,
        shared: bool = True,
        threshold: float | None = None,
        interchangeable: Sequence[str] = (),
        embedding: str | Path | Embed | None = None,
        chat: ChatModel | None = None,
    ) -> None:
        try:
            self.options = ChooserOptions(
                estimator=estimator,
                exploration=exploration,
                shared=shared,
                threshold=threshold,
                interchangeable=interchangeable,
            )
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        embedding = embedding or os.environ.get("TERRET_EMBEDDING_MODEL") or DEFAULT_MODEL
        self._embed = embedding if callable(embedding) else embedder(str(embedding))
        self._chat = chat
        self._random = Random(seed)
        self._lock = threading.RLock()
        self.memory = Memory(estimator, shared)
        self._set_catalogue(Catalogue(skills))

    @property
    def skills(self) -> Skills:
        """The skills on offer, by domain and name."""
        return self.catalogue.skills

    def choose(
        self, user: str, query: str, domain: str | None = None, *, threshold: float | None = None
    ) -> Choice:
        """Choose a skill for a user's request. It remembers nothing: only `learn` does.

        A request that names no skill and scores under `threshold` gets none.
        """
        if len(query) > MAX_QUERY_CHARS:
            raise TooLarge(f"The request has {len(query):,} characters; the limit is {MAX_QUERY_CHARS:,}.")
        threshold = self.options.threshold if threshold is None else _check_fraction("threshold", threshold)
        request = Request(user, query, domain, threshold, self.memory)
        reading = self._reader.read(request)
        route = reading.route
        if route.domain is None or not route.confidence:
            return _abstain(request, route)
        return self._choose_in(route.domain, request, reading)

    def learn(self, choice: Choice, reward: float | None = None, *, wanted: str | None = None) -> None:
        """Learn from a reward from 0 to 1, from the skill that the user `wanted`, or both, however late."""
        if reward is not None:
            reward = _check_fraction("reward", reward)
        with self._lock:
            if wanted is not None:
                learn_correction(self.memory, self.catalogue, choice, reward, wanted)
            elif reward is not None:
                learn_reward(self.memory, self.catalogue, choice, reward)
            else:
                raise Invalid("Give a reward, or the skill that the user wanted.")

    def habits(self, user: str) -> list[Summary]:
        """The user's default in each domain in which they have a habit."""
        with self._lock:
            known = self.memory.habits.get(user, {})
            domains = [domain for domain in self.catalogue.domains.values() if domain.name in known]
            return [self._summary(user, domain) for domain in domains]

    def pin(self, user: str, domain: str, skill: str | None) -> None:
        """Make a skill the default whatever the rewards, or with None end that. A named skill still wins."""
        found = self.catalogue.domain(domain)
        key = None if skill is None else found.keys[found.index(skill)]
        with self._lock:
            if key is not None or found.name in self.memory.habits.get(user, {}):
                self.memory.stored_habit(user, found).pin = key

    def reset(self, user: str, domain: str | None = None) -> None:
        """Forget a user's habit and pin in one domain, or in all."""
        with self._lock:
            if domain is not None and domain not in self.memory.habits.get(user, {}):
                domain = self.catalogue.domain(domain).name
            self.memory.forget(user, domain)

    def erase(self, user: str) -> None:
        """Forget a user, along with all that they added to other users' defaults and routes."""
        self.reset(user)
        if isinstance(self._embed, Embedder):
            self._embed.clear_cache()

    def add(self, skills: GivenSkills) -> None:
        """Offer more skills, or describe known ones anew. Habits carry over."""
        with self._lock:
            self._set_catalogue(self.catalogue.adding(skills))

    def withdraw(self, domain: str, *skills: str) -> None:
        """Stop offering some of a domain's skills. Habits carry over."""
        with self._lock:
            self._set_catalogue(self.catalogue.without(domain, skills))

    def over(self, memory: Memory) -> Self:
        """The same chooser with another memory, for a host that keeps habits in a store of its own."""
        other = copy.copy(self)
        other.memory = memory
        other._lock = threading.RLock()
        return other

    def save(self, path: str | Path) -> None:
        """Write the skills, the options and all that was learned. A crash leaves the old file whole."""
        with self._lock:
            _, random_state, _ = self._random.getstate()
            parts = [FORMAT, self.skills, self.options, self.memory.dump(), random_state]
        saved = msgspec.msgpack.encode(parts, enc_hook=Model.model_dump)
        try:
            write_atomically(Path(path), saved, private=True)
        except OSError as error:
            raise Invalid(f"{path} cannot be written: {error.strerror}.") from error

    @classmethod
    def load(
        cls, path: str | Path, *, embedding: str | Path | Embed | None = None, chat: ChatModel | None = None
    ) -> Self:
        """Read a chooser that `save` wrote."""
        try:
            parts: list[Any] = msgspec.msgpack.decode(Path(path).read_bytes(), type=list)
            if parts[:1] != [FORMAT]:
                raise ValueError(f"its format is not {FORMAT}")
            _, skills, options, memory, random_state = parts
            chooser = cls(skills, embedding=embedding, chat=chat, **options)
            chooser.memory.load(memory)
            chooser._random.setstate((Random.VERSION, tuple(random_state), None))
        except (OSError, ValueError, TypeError, msgspec.DecodeError) as error:
            raise Invalid(f"{path} cannot be read as a saved chooser: {error}.") from error
        return chooser

    def _set_catalogue(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._reader = RequestReader(catalogue, self._embed, self._chat)
        self._matcher = Matcher(self._embed)
        self._described = {
            domain
            for domain in catalogue.domains.values()
            if len(domain.skills) > 1
            and domain.is_described
            and domain.name not in self.options.interchangeable
        }
        """The domains in which descriptions may tell skills apart."""

    def _choose_in(self, domain: Domain, request: Request, reading: Reading) -> Choice:
        route = reading.route
        with self._lock:
            habit = self.memory.habit(request.user, domain)
            crowd = self.memory.shared_crowd(domain)
        match = None
        if reading.named is None:  # the model runs outside the lock
            if request.threshold is not None and route.threshold is None:
                measured = self._matcher.match(domain, request.query)
                route = route._replace(score=measured.score, threshold=request.threshold)
                if measured.score < request.threshold:
                    return _abstain(request, route)
            if domain in self._described and is_worth_matching(habit, crowd):
                match = self._matcher.match_if_possible(domain, request.query)
        with self._lock:
            habit.align(domain.keys)
            exploration = self.options.exploration
            ranking = rank(domain.names, request.query, habit, crowd, match, exploration, self._random)
        avoided = tuple(domain.names[index] for index in sorted(reading.refused)) if reading.refused else ()
        selection = select(ranking, reading)
        if selection is None:
            return Choice(request.user, domain.name, None, "abstained", avoided=avoided, tally=ranking.tally)
        best_matches = match.for_receipt(domain) if match else None
        receipt = Receipt(
            ranking.query, selection.forced, route.confidence, route.embedding, best_matches=best_matches
        )
        return Choice(
            user=request.user,
            domain=domain.name,
            skill=domain.names[selection.skill_index],
            reason=selection.reason,
            receipt=receipt,
            pinned=selection.pinned,
            avoided=avoided,
            tally=ranking.tally,
            score=match.score if match and route.score is None else route.score,
            threshold=route.threshold,
            matched=not selection.pinned and selection.skill_index == ranking.best_described,
        )

    def _summary(self, user: str, domain: Domain) -> Summary:
        habit = self.memory.habit(user, domain)
        odds = Tally(domain.names, habit.chances(b""), habit.tries, habit.rewards).odds()
        pin = habit.pinned()
        skill = odds[0].skill if pin is None else domain.names[pin]
        return Summary(domain=domain.name, skill=skill, pinned=pin is not None, odds=odds)


def _abstain(request: Request, route: Route) -> Choice:
    nearest = route.domain.name if route.domain else None
    receipt = Receipt(request.query, confidence=0.0, embedding=route.embedding, nearest=nearest)
    return Choice(
        request.user, None, None, "abstained", receipt, score=route.score, threshold=route.threshold
    )


def _check_fraction(name: str, value: float) -> float:
    if isinstance(value, str) or not 0 <= value <= 1:
        raise Invalid(f"A {name} is a number from 0 to 1, not {value!r}.")
    return float(value)
