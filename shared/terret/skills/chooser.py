"""The chooser. Language finds the domain and a named skill; statistics find the default."""

import copy
import os
import tempfile
import threading
from pathlib import Path
from random import Random
from typing import Annotated, Any, Self

import msgspec
from pydantic import Field, ValidationError

from terret.embedding import DEFAULT_MODEL, Embedder, embedder
from terret.errors import Invalid, TooLarge, explain
from terret.model import Model
from terret.skills.catalogue import Catalogue, Domain, Given, Skills
from terret.skills.choice import Choice, Reason, Receipt, Summary, tabulate
from terret.skills.learning import learn_correction, learn_reward
from terret.skills.memory import Estimator, Memory
from terret.skills.routing import Embed
from terret.skills.understanding import ChatModel, Meaning, Understanding

MAX_QUERY_CHARS = 100_000
FORMAT = "terret.skills.v1"


class Options(Model):
    estimator: Estimator = "bayes"
    exploration: Annotated[float, Field(ge=0, le=10)] = 1.0
    """0 always takes the likeliest skill; more tries the uncertain ones sooner."""
    shared: bool = True
    """Whether what other users prefer, and where their requests belonged, may guide this one's choices."""


class Chooser:
    """Safe to share between threads. `embedding` is a folder, a name on the model hub, or a function."""

    def __init__(
        self,
        skills: Given,
        *,
        seed: int | None = None,
        estimator: Estimator = "bayes",
        exploration: float = 1.0,
        shared: bool = True,
        embedding: str | Path | Embed | None = None,
        chat: ChatModel | None = None,
    ) -> None:
        try:
            self.options = Options(estimator=estimator, exploration=exploration, shared=shared)
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        embedding = embedding or os.environ.get("TERRET_EMBEDDING_MODEL") or DEFAULT_MODEL
        self._embed = embedding if callable(embedding) else embedder(str(embedding))
        self._chat = chat
        self._random = Random(seed)
        self._lock = threading.RLock()
        self.memory = Memory(estimator, shared)
        self._offer(Catalogue(skills))

    @property
    def skills(self) -> Skills:
        return self.catalogue.skills

    def choose(self, user: str, query: str, domain: str | None = None) -> Choice:
        """Remembers nothing: only `learn` does."""
        if len(query) > MAX_QUERY_CHARS:
            raise TooLarge(f"The request has {len(query):,} characters; the limit is {MAX_QUERY_CHARS:,}.")
        memory = self.memory
        meaning = self._understanding.read(
            query, domain, memory.habits.get(user, {}), memory.crowds if memory.shared else {}
        )
        found, sure, heading = meaning.route
        if found is None or not sure:
            receipt = Receipt(query, False, 0.0, heading, found.name if found else None)
            return Choice(user, None, None, "abstained", receipt)
        return self._pick(user, query, found, meaning)

    def learn(self, choice: Choice, reward: float | None = None, *, wanted: str | None = None) -> None:
        """Learn from a reward from 0 to 1, from the skill that the user `wanted`, or both, however late."""
        if reward is not None and (isinstance(reward, str) or not 0 <= reward <= 1):
            raise Invalid(f"A reward is a number from 0 to 1, not {reward!r}.")
        reward = None if reward is None else float(reward)
        with self._lock:
            if wanted is not None:
                learn_correction(self.memory, self.catalogue, choice, reward, wanted)
            elif reward is not None:
                learn_reward(self.memory, self.catalogue, choice, reward)
            else:
                raise Invalid("Give a reward, or the skill that the user wanted.")

    def habits(self, user: str) -> list[Summary]:
        with self._lock:
            known = self.memory.habits.get(user, {})
            return [
                self._summary(user, domain)
                for name, domain in self.catalogue.domains.items()
                if name in known
            ]

    def pin(self, user: str, domain: str, skill: str | None) -> None:
        """Make a skill the default whatever the rewards, or with None end that. A named skill still wins."""
        found = self.catalogue.domain(domain)
        key = None if skill is None else found.keys[found.place(skill)]
        with self._lock:
            if key is not None or found.name in self.memory.habits.get(user, {}):
                self.memory.keep(user, found).pin = key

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

    def add(self, skills: Given) -> None:
        """Offer more skills, or describe known ones anew. Habits carry over."""
        with self._lock:
            self._offer(self.catalogue.adding(skills))

    def withdraw(self, domain: str, *skills: str) -> None:
        with self._lock:
            self._offer(self.catalogue.without(domain, skills))

    def over(self, memory: Memory) -> Self:
        """The same chooser with another memory, for a host that keeps habits in a store of its own."""
        other = copy.copy(self)
        other.memory, other._lock = memory, threading.RLock()
        return other

    def save(self, path: str | Path) -> None:
        """Write the skills, the options and all that was learned. A crash leaves the old file whole."""
        with self._lock:
            parts = self.skills, self.options, self.memory.dump(), self._random.getstate()[1]
        saved = msgspec.msgpack.encode([FORMAT, *parts], enc_hook=Model.model_dump)
        try:
            with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
                (draft := Path(folder, "draft")).touch(0o600)
                with draft.open("wb") as file:
                    file.write(saved)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
        except OSError as error:
            raise Invalid(f"{path} cannot be written: {error.strerror}.") from error

    @classmethod
    def load(
        cls, path: str | Path, *, embedding: str | Path | Embed | None = None, chat: ChatModel | None = None
    ) -> Self:
        try:
            parts: list[Any] = msgspec.msgpack.decode(Path(path).read_bytes(), type=list)
            if parts[:1] != [FORMAT]:
                raise ValueError(f"its format is not {FORMAT}")
            _, skills, options, memory, random = parts
            chooser = cls(skills, embedding=embedding, chat=chat, **options)
            chooser.memory.load(memory)
            chooser._random.setstate((Random.VERSION, tuple(random), None))
        except (OSError, ValueError, TypeError, msgspec.DecodeError) as error:
            raise Invalid(f"{path} cannot be read as a saved chooser: {error}.") from error
        return chooser

    def _offer(self, catalogue: Catalogue) -> None:
        self.catalogue, self._understanding = catalogue, Understanding(catalogue, self._embed, self._chat)

    def _pick(self, user: str, query: str, domain: Domain, meaning: Meaning) -> Choice:
        (_, sure, heading), place, refused = meaning
        with self._lock:
            habit = self.memory.recall(user, domain)
            clue = habit.digest(query) if habit.reads_queries() else query
            chances = habit.chances(clue)
            scores = habit.scores(clue, chances, self.options.exploration, self._random)
            tally, pin = (domain.names, chances, habit.tries.copy(), habit.rewards.copy()), habit.pinned()
        avoided = tuple(domain.names[each] for each in sorted(refused)) if refused else ()
        reason: Reason = "named"
        forced, pinned = True, False
        if place is None and pin is not None and pin not in refused:
            place, reason, pinned = pin, "habit", True
        elif place is None:
            if len(refused) == len(scores):
                return Choice(user, domain.name, None, "abstained", avoided=avoided, tally=tally)
            place = scores.index(max(scores))
            if forced := place in refused or pin is not None:
                place = max(set(range(len(scores))) - refused, key=scores.__getitem__)
            reason = "habit" if tally[3][place] and chances[place] == max(chances) else "exploring"
        receipt = Receipt(clue, forced, sure, heading)
        return Choice(user, domain.name, domain.names[place], reason, receipt, pinned, avoided, tally)

    def _summary(self, user: str, domain: Domain) -> Summary:
        habit = self.memory.recall(user, domain)
        odds, pin = tabulate(domain.names, habit.chances(b""), habit.tries, habit.rewards), habit.pinned()
        skill = odds[0].skill if pin is None else domain.names[pin]
        return Summary(domain=domain.name, skill=skill, pinned=pin is not None, odds=odds)
