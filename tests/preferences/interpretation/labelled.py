"""The model-written and model-labelled messages in wordings/, and how a reading of one is scored.

A line `# LABEL` labels the lines below it, each `TASK[/SETTING] | MESSAGE`. A label is a kind with no signal,
`refused`, or signals joined by `;`, each `KIND ASPECT[=VALUE][@SCOPE]`. A scope is `TASK[/SETTING]`, where
`.` is the one in hand. With no scope, a correction is for the task in hand and the rest hold everywhere.
"""

from pathlib import Path
from typing import NamedTuple

from terret.feedback import Message
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation import key

BATCHES = sorted((Path(__file__).parent / "wordings").glob("*.txt"))


class Wording(NamedTuple):
    message: Message
    kind: str | None
    signals: frozenset

    def has_effect_of(self, reading):
        """Whether the right things would be learnt, in the right scopes, and nothing else."""
        return self.signals == {signal[:4] for signal in reading.signals if signal.kind != "one_off"}

    def has_kind_of(self, reading):
        return self.kind in (None, "refused" if reading.refused else reading.kind)


def said(text, task="email", setting=None, role="user"):
    return Message(agent="a", user="ann", task=task, setting=setting, text=text, role=role)


def wordings(batch):
    label = ""
    for line in filter(None, batch.read_text(encoding="utf-8").splitlines()):
        if line.startswith("# "):
            label = line[2:]
            continue
        place, _, text = line.partition(" | ")
        task, _, setting = place.partition("/")
        message = said(text.replace("\\n", "\n"), task, setting or None)
        if " " in label:
            yield Wording(message, None, frozenset(_signal(one, message) for one in label.split("; ")))
        else:
            yield Wording(message, label, frozenset())


def _signal(label, message):
    kind, _, rest = label.partition(" ")
    wish, _, place = rest.partition("@")
    aspect, _, value = wish.partition("=")
    task, _, setting = (place or ("./." if kind == "style" else "")).partition("/")
    scope = Scope(
        key(message.task if task == "." else task), key(message.setting if setting == "." else setting)
    )
    return kind, None if aspect == "latest" else aspect, value or None, scope
