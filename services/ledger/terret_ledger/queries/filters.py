"""What a list of changes or of entries can be narrowed by."""

from dataclasses import dataclass

from terret.api.ledger import ChangeFlag, ChangeKind, ChangeOutcome, ChangeState
from terret.errors import Invalid
from terret.events import TYPES
from terret_ledger.descriptions.entries import titles_of
from terret_ledger.domain.records import RECORD_TYPES
from terret_ledger.domain.state import Change

REFUSED = ("dropped", "rejected", "inconclusive", "declined")


@dataclass(frozen=True)
class ChangeFilter:
    """Which changes to list. A field that is None lets all through."""

    state: ChangeState | None = None
    """As it stood at the end of the period."""
    flag: ChangeFlag | None = None
    actor: str | None = None
    """Someone who proposed, approved, declined or rolled it back, in any letter case."""
    kind: ChangeKind | None = None
    outcome: ChangeOutcome | None = None
    """What happened to it in the period, whatever came after."""

    def passes(self, change: Change, period: range) -> bool:
        """Whether a change is listed for the period with these entries."""
        reached = change.states_reached(period)
        outcomes = REFUSED if self.outcome == "refused" else (self.outcome,)
        has_flag = "rolled back" in reached if self.flag == "rolled_back" else self.flag in change.flags
        return (
            self.kind in (None, change.kind)
            and self.state in (None, change.state_before(period.stop))
            and (self.flag is None or has_flag)
            and (self.outcome is None or not reached.isdisjoint(outcomes))
            and (self.actor is None or change.involves(self.actor))
        )

    @property
    def may_pass_dropped(self) -> bool:
        """Whether the dropped proposals, which are many, need to be read at all."""
        return (
            self.state in (None, "dropped")
            and self.flag in (None, "erased")
            and self.kind in (None, "proposal")
            and self.outcome in (None, "dropped", "refused")
        )


@dataclass(frozen=True)
class EntryFilter:
    """Which entries to list."""

    type: str | None = None
    """Dotted parts of a type, as `gate.proposal`, or words of a title, as `rolled back`."""
    actor: str | None = None
    proposal: str | None = None
    preferences: bool = False
    interventions: bool = False


def entry_titles() -> list[str]:
    """Every title that an entry of a known type can have, sorted."""
    return sorted({title for name in _known_types() for title in titles_of(name)})


def types_matching(words: str) -> tuple[set[str], set[str]]:
    """The types that some words name and, where they are words of titles, those titles."""
    known = _known_types()
    words = " ".join(words.lower().split())
    if types := {name for name in known if f".{words}." in f".{name}."}:
        return types, set()
    if titles := {title for title in entry_titles() if f" {words} " in f" {title.lower()} "}:
        return {name for name in known if titles.intersection(titles_of(name))}, titles
    short_names = sorted({".".join(name.split(".")[2:-1]) for name in known})
    raise Invalid(f"No entry has the type {words!r}. The types are {', '.join(short_names)}.")


def _known_types() -> set[str]:
    known = set(RECORD_TYPES)
    for kind in TYPES.values():
        if kind.reader == "ledger":
            newest = int(kind.type.removeprefix(f"{kind.subject}.v"))
            known.update(f"{kind.subject}.v{version}" for version in range(1, newest + 1))
    return known
