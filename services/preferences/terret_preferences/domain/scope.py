"""Where a preference holds."""

from typing import NamedTuple


class Scope(NamedTuple):
    """A kind of task and a setting. A part that is None stands for any."""

    task: str | None = None
    setting: str | None = None

    def covers(self, other: "Scope") -> bool:
        """Whether what holds here also holds in the other scope."""
        return self.task in (None, other.task) and self.setting in (None, other.setting)

    def joined(self, other: "Scope") -> "Scope":
        """The narrowest scope that covers both."""
        task = self.task if self.task == other.task else None
        setting = self.setting if self.setting == other.setting else None
        return Scope(task, setting)

    @property
    def specificity(self) -> int:
        """How narrow it is, from 0 for everywhere to 3. A setting is narrower than a task."""
        if self.setting is None:
            return 0 if self.task is None else 1
        return 2 if self.task is None else 3


EVERYWHERE = Scope()
