"""How a newer wish bears on an older one. It needs no model, so it can run inside a transaction."""

from typing import Literal

from terret_preferences.interpretation.words import same_subject

Relation = Literal["same", "contradicts", "unrelated"]


def relate(newer: str, older: str) -> Relation:
    """Whether two wishes say the same, cannot both be followed, or neither. In doubt they are unrelated."""
    if newer.casefold() == older.casefold():
        return "same"
    return "contradicts" if same_subject(newer, older) else "unrelated"


def withdraws(withdrawal: str, older: str) -> bool:
    """Whether the words of a withdrawal, such as "Forget about kilometres", name an older wish."""
    return same_subject(withdrawal, older)
