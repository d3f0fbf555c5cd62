"""What a request says: its domain, the skill that it asks for, and those that it refuses."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from terret.embedding import Embed
from terret.skills.catalogue import Catalogue, Domain
from terret.skills.names import Mention, NameIndex
from terret.skills.routing import Request, Route, Router
from terret.skills.stance import Stance
from terret.skills.words import plain

NONE_OF_THESE = "none of these"
MAX_ASKED_CHARS = 4_000


class ChatModel(Protocol):
    """A function that answers a multiple-choice question."""

    def __call__(self, question: str, options: Sequence[str]) -> str | None:
        """One of the options. Anything else, or None, leaves the matter to the local rules."""


class Reading(NamedTuple):
    """What a request says. Skills go by their index in the route's domain."""

    route: Route
    named: int | None = None
    refused: frozenset[int] = frozenset()


class RequestReader:
    """Reads requests against one catalogue, with rules, an embedding model and perhaps a chat model."""

    def __init__(self, catalogue: Catalogue, embed: Embed, chat: ChatModel | None) -> None:
        self._catalogue = catalogue
        self._router = Router(catalogue, embed)
        self._chat = chat
        self._names_by_domain: dict[Domain, NameIndex] = {}
        self._with_no_names = {domain: Reading(Route(domain)) for domain in catalogue.domains.values()}

    def read(self, request: Request) -> Reading:
        """Read a request. A `domain` that the caller gives is taken as it is."""
        query = request.query
        text = plain(query)
        given = None if request.domain is None else self._catalogue.domain(request.domain)
        names = self._names_in(given) if given else self._all_names
        mentions = names.find(text)
        if given and not mentions:
            return self._with_no_names[given]
        wanted, refused = self._wanted_and_refused(query, mentions)
        certain = {mention.domain for mention in wanted if mention.stance is Stance.REQUESTED}
        if given or len(certain) == 1:
            route = Route(given or certain.pop())
        else:
            answered = self._ask_for_domain(query, wanted)
            route = answered or self._router.route(request, text, mentions, wanted)
        named = [mention.skill_index for mention in wanted if mention.domain is route.domain]
        avoided = [mention.skill_index for mention in refused if mention.domain is route.domain]
        return Reading(route, named[0] if named else None, frozenset(avoided))

    @cached_property
    def _all_names(self) -> NameIndex:
        return NameIndex(self._catalogue.domains.values())

    def _names_in(self, domain: Domain) -> NameIndex:
        if domain not in self._names_by_domain:
            self._names_by_domain[domain] = NameIndex([domain])
        return self._names_by_domain[domain]

    def _wanted_and_refused(self, query: str, mentions: list[Mention]) -> tuple[list[Mention], list[Mention]]:
        """The mentions that ask for a skill, or else those that likely do; and those that refuse one."""
        # The last word on a skill stands, as in "use A... no, not A".
        last = {
            (mention.domain, mention.skill_index): mention
            for mention in mentions
            if mention.stance in (Stance.REQUESTED, Stance.LIKELY, Stance.REFUSED)
        }
        requested = [mention for mention in last.values() if mention.stance is Stance.REQUESTED]
        likely = [mention for mention in last.values() if mention.stance is Stance.LIKELY]
        refused = [mention for mention in last.values() if mention.stance is Stance.REFUSED]
        if requested:
            return requested, refused
        answered = self._ask_for_skill(query, mentions, refused)
        return likely if answered is None else answered, refused

    def _ask_for_skill(
        self, query: str, mentions: list[Mention], refused: list[Mention]
    ) -> list[Mention] | None:
        """The doubtful mentions that the chat model takes for requests, or None if it has no say."""
        if not self._chat:
            return None
        ruled_out = {mention.skill for mention in refused}
        possible = [mention for mention in mentions if mention.stance >= Stance.UNLIKELY]
        doubtful = [mention for mention in possible if mention.skill not in ruled_out]
        if not doubtful:
            return None
        question = "Which skill does it ask to be used? To mention a name is not to ask for it."
        answer = _ask(self._chat, query, question, [mention.skill for mention in doubtful])
        if answer is None:
            return None
        return [mention._replace(stance=Stance.REQUESTED) for mention in doubtful if mention.skill == answer]

    def _ask_for_domain(self, query: str, wanted: list[Mention]) -> Route | None:
        """The domain according to the chat model, or None if it has no say."""
        if not self._chat:
            return None
        requested = [mention.domain for mention in wanted if mention.stance is Stance.REQUESTED]
        domains = {domain.name: domain for domain in requested} or self._catalogue.domains
        guide = "".join(_describe(domain) for domain in domains.values())
        answer = _ask(self._chat, query, f"Which of these domains does it belong to?{guide}", domains)
        return Route(domains.get(answer)) if answer else None


def _ask(chat: ChatModel, query: str, question: str, options: Iterable[str]) -> str | None:
    offered = [*dict.fromkeys(options), NONE_OF_THESE]
    valid_text = query[:MAX_ASKED_CHARS].encode(errors="replace").decode()
    request = json.dumps(valid_text, ensure_ascii=False)
    answer = chat(f"A user sent this request: {request}\n{question}", offered)
    return answer if answer in offered else None


def _describe(domain: Domain) -> str:
    first_skills = list(domain.skills.items())[:6]
    return f"\n- {domain.name}: " + "; ".join(skill.description[:80] or name for name, skill in first_skills)
