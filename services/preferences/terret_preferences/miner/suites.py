"""Cases for the miner, from inferences that the user or a trial has since confirmed or refuted.

A case's input is a sequence of readings, with numbers for tasks, settings and pieces of work: no text, no id
and no time. What is expected is whether the user turned out to want the value.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from terret.events import Event
from terret_preferences.domain import PROFILE
from terret_preferences.domain.events import FeedbackRead, PreferenceMoved, PreferenceStated, Want
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.state import Preference

MAX_STEPS = 60
MAX_CASES = 20_000

Case = dict[str, Any]


class Reaction(NamedTuple):
    """Feedback that counted as evidence, and the preferences that governed its task."""

    read: FeedbackRead
    governing: dict[str, Preference]


class Suites:
    """A dev and a held-out suite, built from users' histories."""

    def __init__(self) -> None:
        self._dev: list[Case] = []
        self._heldout: list[Case] = []

    @property
    def is_full(self) -> bool:
        """Whether there are enough cases."""
        return len(self._dev) + len(self._heldout) >= MAX_CASES

    def add(self, who: str, history: Sequence[Event]) -> None:
        """Add the cases in one user's inferences."""
        self._suite_of(who).extend(_cases(history))

    def add_reading(self, who: str, reading: Mapping[str, object], *, wanted: bool) -> None:
        """Add a case for the reader."""
        self._suite_of(who).append({"input": {"reading": reading}, "expected": {"wanted": wanted}})

    def cases(self) -> dict[str, list[Case]]:
        """Both suites, sorted so that neighbours are not one user's. What dev has is no held-out case."""
        shown = {json.dumps(case["input"]) for case in self._dev}
        heldout = [case for case in self._heldout if json.dumps(case["input"]) not in shown]
        return {"dev": sorted(self._dev, key=json.dumps), "heldout": sorted(heldout, key=json.dumps)}

    def _suite_of(self, who: str) -> list[Case]:
        """A third of users are for dev, and none ever changes sides."""
        return self._dev if int(who, 16) % 3 == 0 else self._heldout


def _cases(history: Sequence[Event]) -> list[Case]:
    profile = PROFILE.initial
    reactions: list[Reaction] = []
    first_unused: defaultdict[tuple[str, Scope], int] = defaultdict(int)
    cases = []
    for index, event in enumerate(history):
        if isinstance(event, FeedbackRead) and event.score is None:
            reactions.append(Reaction(event, profile.governing(event.scope)))
        elif isinstance(event, PreferenceMoved | PreferenceStated):
            held = profile.preference(event.preference)
            wanted = _was_wanted(held, event, history[index:]) if held else None
            if held and wanted is not None:
                start = first_unused[held.aspect, held.scope]
                first_unused[held.aspect, held.scope] = len(reactions)
                if steps := _steps(held, reactions[start:]):
                    question = {"aspect": held.aspect, "value": held.value, "steps": steps}
                    cases.append({"input": question, "expected": {"wanted": wanted}})
        profile = PROFILE.evolve(profile, event)
    return cases


def _was_wanted(
    held: Preference, event: PreferenceMoved | PreferenceStated, later: Sequence[Event]
) -> bool | None:
    """Whether an event shows that the user wanted an inference. None if it shows neither."""
    if held.history[0].why == "suggested":
        return None
    if held.stated or any(step.state == "retained" for step in held.history):
        return None  # a habit that changes later says nothing against the inference
    if isinstance(event, PreferenceStated):
        return event.value == held.value
    if event.state == "superseded":
        successor = next(other for other in later if isinstance(other, PreferenceStated))
        return successor.value == held.value
    if event.why == "outcomes_fell":
        return None
    return event.state == "retained"


def _steps(held: Preference, reactions: Sequence[Reaction]) -> list[dict[str, Any]]:
    """The reactions in a preference's scope, from the first sign of its value."""
    if held.history[0].why != "repeated":
        return []  # a preference that was widened rests on other trials
    numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)
    steps: list[dict[str, Any]] = []
    for reaction in reactions:
        want = _want_on(reaction.read, held.aspect)
        has_begun = steps or (want and want.value == held.value)
        if has_begun and held.scope.covers(reaction.read.scope):
            steps.append(_step(held, reaction, numbers))
    return steps[:MAX_STEPS]


def _step(held: Preference, reaction: Reaction, numbers: defaultdict[str, dict[str, int]]) -> dict[str, Any]:
    """One reaction, with each name replaced by a number. `numbers` holds those that are given so far."""
    read = reaction.read
    step: dict[str, Any] = {"kind": read.kind}
    names = {"piece": read.piece, "task": read.scope.task, "setting": read.scope.setting}
    for part, name in names.items():
        if name:
            step[part] = numbers[part].setdefault(name, len(numbers[part]) + 1)
    if want := _want_on(read, held.aspect):
        step["wants"] = want.value
        if want.rival:
            step["rival"] = True
    if read.kind == "rating" and read.complaint:
        step["low"] = True
    served = reaction.governing.get(held.aspect)
    if served and served.value == held.value and served.was_applied(read.piece):
        step["applied"] = True
    return step


def _want_on(read: FeedbackRead, aspect: str) -> Want | None:
    for want in read.wants:
        if want.aspect == aspect:
            return want
    return None
