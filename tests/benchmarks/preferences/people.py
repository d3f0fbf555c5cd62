"""Simulated users with hidden, scoped, noisy and changing preferences. They speak in words and edits."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from terret import feedback
from terret_preferences.domain.aspects import ASPECTS
from terret_preferences.domain.scope import Scope

TASKS = {"email": 4, "status report": 3, "summary": 2, "tutorial": 1}
SETTINGS = {"desk": 3, "phone": 1}
CORRECTIONS = {
    "shorter": ["Too long.", "Can you cut this down a bit?", "This is way too wordy."],
    "longer": ["Too short.", "This needs more detail.", "Can you expand on this?"],
    "direct": ["Get to the point.", "Skip the preamble.", "Start with the conclusion."],
    "background": ["Give me some background first.", "Start with some context."],
    "casual": ["This sounds too formal.", "A bit stiff.", "Make it more relaxed."],
    "formal": ["Too casual.", "Make it sound more professional."],
    "bullets": ["Put this in bullet points.", "Can you make it a bulleted list?"],
    "prose": ["Write it as paragraphs.", "Turn this into prose."],
    "table": ["Put this in a table.", "A table would be better here."],
    "none": ["Remove the emoji.", "Too many emojis."],
    "some": ["Add some emoji.", "This could use a few emojis."],
    "ask": ["You should have asked me first.", "Check with me before doing that."],
    "act": ["No need to ask, just do it.", "Too many questions, just go ahead."],
}
STATEMENTS = {
    "shorter": "keep {} short",
    "longer": "make {} detailed",
    "casual": "keep {} casual",
    "formal": "keep {} formal",
    "bullets": "use bullet points in {}",
    "none": "use no emoji in {}",
}
POINT = "We ship on Friday. The owners have been told. The tracker is up to date."
PADDING = (
    " During the period the team went through each item in turn and wrote down the reasons for every step."
)
EDITS = {
    "shorter": (POINT + PADDING, POINT),
    "direct": (f"To give some background, the work has gone through a number of phases. {POINT}", POINT),
    "bullets": (POINT, "- We ship on Friday\n- The owners have been told\n- The tracker is up to date"),
    "none": (f"{POINT} 🎉🚀", POINT),
}
REMARKS = [
    "Thanks, this works.",
    "Great!",
    "Now do the same for March.",
    "Can you also add the Berlin office?",
    "No, the deadline is the 14th.",
    "Just this once, keep it short.",
]


@dataclass(frozen=True)
class World:
    name: str
    tasks: int = 200
    indifferent: float = 0.25
    """The share of users with no preference. The others have one to three."""
    changing: float = 0.25
    """The share of preferences that change at some point."""
    fading: float = 0
    """The share of changes after which the user no longer cares. The others are to another value."""
    present: float = 0.85
    """The chance that the user reacts at all."""
    notices: float = 0.7
    """The chance that they correct a draft that goes against a preference."""
    stray: float = 0.05
    """The chance of a correction that suits this draft alone, in any direction."""
    states: float = 0.03
    """The chance that a correction is put as a rule."""
    suits: float = 0.3
    """The chance that a draft suits a preference unasked."""
    obeys: float = 0.95


class Hidden(NamedTuple):
    aspect: str
    scope: Scope
    value: str
    changes_at: float
    later: str | None


class Person:
    def __init__(self, world, seed):
        self.world = world
        self.seed = seed
        chance = random.Random(seed)
        count = 0 if chance.random() < world.indifferent else chance.randint(1, 3)
        self.hidden = [self._draw(aspect, chance) for aspect in chance.sample(list(ASPECTS), count)]
        self.work = [Scope(_pick(chance, TASKS), _pick(chance, SETTINGS)) for _ in range(world.tasks)]

    def _draw(self, aspect, chance):
        value, other = chance.sample(list(ASPECTS[aspect].values), 2)
        scopes = [Scope(), Scope(_pick(chance, TASKS)), Scope(None, "phone")]
        [scope] = chance.choices(scopes, [35, 50, 15])
        changes = chance.random() < self.world.changing
        changes_at = chance.uniform(0.2, 0.8) * self.world.tasks if changes else float("inf")
        return Hidden(
            aspect, scope, value, changes_at, None if chance.random() < self.world.fading else other
        )

    def wants(self, number):
        here = self.work[number]
        wanted = {}
        for hidden in self.hidden:
            value = hidden.value if number < hidden.changes_at else hidden.later
            if value and hidden.scope.covers(here):
                wanted[hidden.aspect] = (value, hidden.scope)
        return wanted

    def react(self, number, instructions):
        """Their feedback on a draft, and how many corrections it holds. Every learner meets the same luck."""
        world = self.world
        chance = random.Random(f"{self.seed} {number}")
        here = self.work[number]
        about = {"agent": "agent", "user": "user", "task": here.task, "setting": here.setting}
        if chance.random() > world.present:
            return [], 0
        said = []
        if chance.random() < world.stray:
            said.append(_correction(chance.choice(list(CORRECTIONS)), chance.random(), about))
        for aspect, (value, scope) in self.wants(number).items():
            obeyed, suited, noticed, stated, manner = (chance.random() for _ in range(5))
            told = instructions.get(aspect) if obeyed < world.obeys else None
            if (told == value if told else suited < world.suits) or noticed > world.notices:
                continue
            if stated < world.states and value in STATEMENTS and scope.task:
                rule = f"From now on, {STATEMENTS[value].format(scope.task + 's').replace('rys', 'ries')}."
                said.append(feedback.Message(**about, text=rule, role="user"))
            else:
                said.append(_correction(value, manner, about))
        if said or chance.random() < 0.3:
            return said, len(said)
        if chance.random() < 0.3:
            return [feedback.Edit(**about, before=POINT, after=POINT)], 0
        return [feedback.Message(**about, text=chance.choice(REMARKS), role="user")], 0


def _correction(value, manner, about):
    if value in EDITS and manner < 0.4:
        return feedback.Edit(**about, before=EDITS[value][0], after=EDITS[value][1])
    wordings = CORRECTIONS[value]
    return feedback.Message(**about, text=wordings[int(manner * 1_000) % len(wordings)], role="user")


def _pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]
