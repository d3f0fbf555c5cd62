"""Tests of a domain: given these events, when this command, then those events."""

from dataclasses import dataclass

import pytest

from terret.errors import TerretError
from terret_runtime.eventlog.decider import Decider


@dataclass(frozen=True)
class Scenario:
    decider: Decider
    state: object
    command: object = None

    def when(self, command):
        return Scenario(self.decider, self.state, command)

    def then(self, *expected):
        """Check the events, each given whole or by its class, and return them."""
        events = list(self.decider.decide(self.state, self.command))
        classes = [wanted if isinstance(wanted, type) else type(wanted) for wanted in expected]
        assert [type(event) for event in events] == classes
        for event, wanted in zip(events, expected, strict=True):
            assert isinstance(wanted, type) or event == wanted
        self._check_snapshot(self.decider.fold(self.state, events))
        return events

    def then_refused(self, words, error=TerretError):
        """Check that the command is refused, with a message that matches `words`."""
        with pytest.raises(error, match=words):
            self.decider.decide(self.state, self.command)

    def _check_snapshot(self, state):
        if snapshots := self.decider.snapshots:
            assert snapshots.decode(snapshots.encode(state)) == state


def given(decider, *events):
    """The decider's state after these events."""
    return Scenario(decider, decider.fold(decider.initial, events))
