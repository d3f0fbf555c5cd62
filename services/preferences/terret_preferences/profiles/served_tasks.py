"""Which arm of a trial each task got, held briefly in memory so that `context` need not write."""

from terret_preferences.domain.commands import RecordServedTask
from terret_preferences.profiles.batch import open_profiles
from terret_runtime.eventlog.log import EventLog


class ServedTasks:
    """A write-behind buffer. A record that is lost costs its trial one task."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._unsaved: list[tuple[str, RecordServedTask]] = []

    def add(self, who: str, command: RecordServedTask) -> None:
        """Hold a record until the next `flush`."""
        self._unsaved.append((who, command))

    async def flush(self) -> None:
        """Store what is held."""
        if not self._unsaved:
            return
        async with self._log.transaction() as transaction:
            records = self._unsaved
            self._unsaved = []
            async with open_profiles(transaction, {who for who, _ in records}) as profiles:
                for who, command in records:
                    profiles.handle(who, command)
