"""Terret's reader and decider, and the two policies that it is measured beside, on the same people."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

from terret import feedback
from terret_preferences import interpretation
from terret_preferences.domain import PROFILE
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.commands import AskQuestion, RecordServedTask
from terret_preferences.domain.serving import serve
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.ingest.commands import commands_for
from terret_preferences.ingest.interpret import InterpretedFeedback
from tests.benchmarks.preferences.people import Person

START = datetime(2030, 1, 1, tzinfo=UTC)
read = cache(interpretation.read)


class Nothing:
    name = "learn nothing"

    def __init__(self, person):
        self.person = person

    def context(self, number):
        """For each aspect: the value, and the confidence of an inference or None for a statement."""
        return {}

    def hear(self, number, said):
        pass


class Everything(Nothing):
    """With Terret's reader and scopes, so that only the policy differs. The latest correction wins."""

    name = "remember every correction"

    def __init__(self, person):
        self.person = person
        self.kept = {}

    def context(self, number):
        return self.kept.get(self.person.work[number].task, {})

    def hear(self, number, said):
        for signal in read(said).signals:
            if signal.kind in ("style", "standing") and signal.value:
                confidence = 1 if signal.kind == "style" else None
                self.kept.setdefault(said.task, {})[signal.aspect] = (signal.value, confidence)


class Terret(Nothing):
    name = "Terret"

    def __init__(self, person, miner=None):
        self.person = person
        self.miner = miner or MinerSettings()
        self.profile = PROFILE.initial
        self.history = []
        self.created = set()

    def context(self, number):
        scope = self.person.work[number]
        at = START + timedelta(hours=6 * number)
        asked = self.profile.questions
        served, arms, _ = serve(self.profile, scope, str(number), self.miner)
        given = {
            preference.aspect: (
                preference.value,
                None if preference.stated else self.profile.confidence(preference),
            )
            for preference in served
        }
        self.run(RecordServedTask("agent", str(number), scope, arms, miner=self.miner, at=at))
        self.run(AskQuestion("agent", scope, miner=self.miner, at=at))
        if self.profile.questions != asked and number % 2:  # half of the questions go unanswered
            question = self.profile.questions[-1]
            options = [*ASPECTS[question.aspect].values, None]
            chosen = options.index(self.person.wants(number).get(question.aspect, [None])[0])
            self.hear(
                number, feedback.Answer(agent="agent", user="user", question=question.id, chosen=chosen)
            )
        return given

    def hear(self, number, said):
        at = START + timedelta(hours=6 * number, minutes=1)
        item = InterpretedFeedback(len(self.history), "user", at, str(number), said, read(said))
        for command in commands_for(item, self.miner):
            self.run(command)

    def run(self, command):
        new_id = f"{self.person.seed} {len(self.created)}"  # seeded, since a trial's arms follow from its id
        events = PROFILE.decide(self.profile, replace(command, new_id=new_id))
        if not events:
            return
        self.profile = PROFILE.fold(self.profile, events)
        self.created.update(made.id for made in (*self.profile.preferences, *self.profile.questions))
        self.history += events


def live(learner, tally=None):
    """Take a learner through its person's tasks."""
    person = learner.person
    tally = Counter() if tally is None else tally
    for number in range(person.world.tasks):
        given = learner.context(number)
        wants = person.wants(number)
        for aspect, (value, confidence) in given.items():
            right = aspect in wants and wants[aspect][0] == value
            tally["unwanted"] += not right
            if confidence is not None:
                band = sum(confidence >= edge for edge in (0.7, 0.85, 0.95))
                for key in ("all", band):
                    tally[key, "served"] += 1
                    tally[key, "right"] += right
                    tally[key, "confidence"] += confidence
        feedbacks, corrections = person.react(number, {aspect: value for aspect, (value, _) in given.items()})
        tally["corrections"] += corrections
        for said in feedbacks:
            learner.hear(number, said)
    return learner


def compare(world, users, seed):
    tallies = {kind: Counter() for kind in (Terret, Everything, Nothing)}
    for number in range(users):
        person = Person(world, f"{seed} {number}")
        learners = [live(kind(person), tally) for kind, tally in tallies.items()]
        tallies[Terret]["questions"] += len(learners[0].profile.questions)
    return tallies
