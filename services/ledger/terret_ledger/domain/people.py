"""Who acted in an event."""

import re

from terret.events import Actor, Event, gate
from terret_ledger.domain.records import LedgerRecord

NAME_IN_REASON = re.compile(r"(.+?) rolled it back\.")


def people_in(event: Event | LedgerRecord | None) -> list[Actor]:
    """The people and programs that an event names."""
    if isinstance(event, gate.CanaryEnded) and event.actor is None and event.evidence is None:
        match = NAME_IN_REASON.match(event.reason)  # the first release named the person only there
        return [Actor(name=match[1])] if match else []
    people = []
    for value in vars(event).values() if event else ():
        items = value if isinstance(value, list) else [value]
        people += [item for item in items if isinstance(item, Actor)]
    return people
