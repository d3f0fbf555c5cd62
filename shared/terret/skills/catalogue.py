"""The skills on offer, by domain."""

import difflib
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from terret.api.skills import Skill, Skills
from terret.errors import Invalid, NotFound, TooLarge, explain
from terret.skills.words import words

MAX_SKILLS = 5_000
MAX_DOMAIN_SKILLS = 200

GivenSkills = Mapping[str, Mapping[str, Skill | str | Mapping[str, Any]]]
"""Skills by domain and name, in any form that a caller may give them."""
_SKILLS: TypeAdapter[Skills] = TypeAdapter(Skills)


class Domain:
    """A named group of skills, in which each user has one habit."""

    def __init__(self, name: str, skills: dict[str, Skill]) -> None:
        if len(skills) > MAX_DOMAIN_SKILLS:
            raise TooLarge(
                f"The domain {name!r} has {len(skills):,} skills; the limit is {MAX_DOMAIN_SKILLS}."
            )
        self.name = name
        self.skills = skills
        self.names = tuple(skills)
        self.indexes = {skill: index for index, skill in enumerate(skills)}
        self.keys = tuple(zlib.crc32(skill.encode()) for skill in skills)
        """How a stored habit refers to each skill, whatever the length of its name."""
        self.is_described = any(skill.description or skill.examples for skill in skills.values())
        if len(set(self.keys)) < len(skills):
            raise Invalid(f"Two skills in the domain {name!r} have names with one checksum. Rename either.")

    def index(self, skill: str) -> int:
        """The index of a skill, in any letter case or punctuation."""
        if skill not in self.indexes:
            skill = _respell(skill, self.names, f"The domain {self.name!r} has no skill")
        return self.indexes[skill]


class Catalogue:
    """All of a chooser's domains. It is immutable: adding or withdrawing a skill makes another."""

    def __init__(self, given: GivenSkills) -> None:
        self.skills = {name: skills for name, skills in _validate(given).items() if skills}
        count = sum(len(skills) for skills in self.skills.values())
        if count > MAX_SKILLS:
            raise TooLarge(f"There are {count:,} skills; the limit is {MAX_SKILLS:,}.")
        self.domains = {name: Domain(name, skills) for name, skills in self.skills.items()}

    def domain(self, name: str) -> Domain:
        """The domain of this name, in any letter case or punctuation."""
        if name not in self.domains:
            name = _respell(name, self.domains, "There is no domain")
        return self.domains[name]

    def locate(self, skill: str, preferred_domain: str | None) -> tuple[Domain, int]:
        """A skill's domain and index. Of two skills with one name, that in the preferred domain is meant."""
        preferred = self.domains.get(preferred_domain or "")
        if preferred and skill in preferred.indexes:
            return preferred, preferred.indexes[skill]
        holders = [domain for domain in self.domains.values() if skill in domain.indexes]
        if not holders:
            names = {name for domain in self.domains.values() for name in domain.names}
            return self.locate(_respell(skill, names, "There is no skill"), preferred_domain)
        first, *others = holders
        if others:
            raise Invalid(
                f"Both {first.name!r} and {others[0].name!r} have a skill {skill!r}. Give the domain."
            )
        return first, first.indexes[skill]

    def adding(self, given: GivenSkills) -> "Catalogue":
        """A catalogue with these skills added or described anew."""
        added = {name: self.skills.get(name, {}) | skills for name, skills in _validate(given).items()}
        return Catalogue(self.skills | added)

    def including(self, domain: str, skill: str) -> "Catalogue":
        """This very catalogue if it has the skill under some spelling, or else one with it added."""
        try:
            domain = self.domain(domain).name
            self.domains[domain].index(skill)
        except NotFound:
            return self.adding({domain: {skill: ""}})
        return self

    def without(self, domain: str, skills: Iterable[str]) -> "Catalogue":
        """A catalogue with these skills withdrawn."""
        found = self.domain(domain)
        withdrawn = {found.names[found.index(skill)] for skill in skills}
        kept = {name: skill for name, skill in found.skills.items() if name not in withdrawn}
        return Catalogue(self.skills | {found.name: kept})


def _validate(given: GivenSkills) -> Skills:
    try:
        return _SKILLS.validate_python(given)
    except ValidationError as error:
        raise Invalid(f"Skills are given as {{domain: {{skill: description}}}}. {explain(error)}.") from None


def _respell(name: str, known: Iterable[str], if_missing: str) -> str:
    """The one known name that differs from `name` only in letter case or punctuation."""
    names = sorted(known)
    letters = b"".join(words(name))
    alike = [other for other in names if b"".join(words(other)) == letters]
    if len(alike) == 1:
        return alike[0]
    nearest = difflib.get_close_matches(name[:200], names, n=1, cutoff=0)
    suggestion = f" The nearest is {nearest[0]!r}." if nearest else ""
    raise NotFound(f"{if_missing} {name[:200]!r}.{suggestion}")
