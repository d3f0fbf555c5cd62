"""What checking an entry finds. None of it is stored: each replica derives it again from the chain."""

from pydantic import InstanceOf

from terret.events import Event
from terret_ledger.domain.state import Breach, Change, Gap, GovernanceEntry


class GapFound(Event):
    """The entry's feed skipped some events."""

    source: str
    gap: InstanceOf[Gap]


class ChangeOpened(Event):
    """The entry is the first of a change. The change is listed even if the entry is ignored."""

    change: InstanceOf[Change]


class BreachFound(Event):
    """The entry breaks the controls."""

    breach: InstanceOf[Breach]


class EntryChecked(Event):
    """The last event of every check."""

    entry: InstanceOf[GovernanceEntry]
    change_ids: list[str]
    """The changes that the entry is about."""


class EntryApplied(EntryChecked):
    """The entry takes effect."""

    stores_version: bool = False
    """Whether it has the files of a version, and they match its digest."""


class EntryIgnored(EntryChecked):
    """The entry stays in the log, and has no effect."""
