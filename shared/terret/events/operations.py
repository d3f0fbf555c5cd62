"""What any service tells the ledger of an operator's interventions."""

from terret.events.base import Actor, Event

NO_AGENT = "terret"
"""Stands for the agent where a message was too damaged to name one."""


class MessageDiscarded(Event):
    """An operator gave up on a parked message. Its content stays out, as it may be personal."""

    actor: Actor
    reason: str
    source: str
    """The service that sent the message, or `feedback`."""
    sequence: int | None
    """The message's number in its feed."""


class GateMessageDiscarded(MessageDiscarded, name="gate.message.discarded", reader="ledger"):
    """An operator gave up on a message that the gate had parked."""


class ProposerMessageDiscarded(MessageDiscarded, name="proposer.message.discarded", reader="ledger"):
    """An operator gave up on a message that the proposer had parked."""


class PreferencesMessageDiscarded(MessageDiscarded, name="preferences.message.discarded", reader="ledger"):
    """An operator gave up on a message that the preferences service had parked."""


DISCARDED_BY: dict[str, type[MessageDiscarded]] = {
    kind.owner: kind for kind in (GateMessageDiscarded, ProposerMessageDiscarded, PreferencesMessageDiscarded)
}
