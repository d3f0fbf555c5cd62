"""The model-written and model-labelled messages in wordings.txt, which the classifier is not fitted to.

A line `# LABEL` labels the lines below it, each `TASK[/SETTING] | MESSAGE`. A label is a kind with no signal,
`refused`, or signals joined by `;`, each `KIND ASPECT[=VALUE][@SCOPE]`. A scope is `TASK[/SETTING]`, where
`.` is the one in hand. With no scope, a correction is for the task in hand and the rest hold everywhere.
"""

from pathlib import Path
from typing import NamedTuple

from terret.feedback import Message
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation import normalize_name

WORDINGS = Path(__file__).with_name("wordings.txt")


class Wording(NamedTuple):
    message: Message
    signals: frozenset

    def is_met_by(self, reading):
        """Whether just the labelled things are learnt. A wish may stay in the user's words instead."""
        learnt = {signal[:4] for signal in reading.signals if signal.kind != "one_off"}
        in_words = {signal for signal in learnt if signal[1] == "other"}
        if learnt and learnt == in_words:
            return bool({signal[0] for signal in self.signals} & {signal[0] for signal in learnt})
        return self.signals == learnt - in_words


def said(text, task="email", setting=None, role="user"):
    return Message(agent="a", user="ann", task=task, setting=setting, text=text, role=role)


def wordings():
    label = ""
    for line in filter(None, WORDINGS.read_text(encoding="utf-8").splitlines()):
        if line.startswith("# "):
            label = line[2:]
            continue
        place, _, text = line.partition(" | ")
        task, _, setting = place.partition("/")
        message = said(text.replace("\\n", "\n"), task, setting or None)
        if " " in label:
            yield Wording(message, frozenset(_signal(part, message) for part in label.split("; ")))
        else:
            yield Wording(message, frozenset())


def _signal(label, message):
    kind, _, rest = label.partition(" ")
    wish, _, place = rest.partition("@")
    aspect, _, value = wish.partition("=")
    task, _, setting = (place or ("./." if kind == "style" else "")).partition("/")
    scope = Scope(
        normalize_name(message.task if task == "." else task),
        normalize_name(message.setting if setting == "." else setting),
    )
    return kind, None if aspect == "latest" else aspect, value or None, scope
