"""Reads what a piece of feedback says. Nothing here keeps state or touches a store."""

from terret_preferences.interpretation.names import key
from terret_preferences.interpretation.result import NOTHING, Kind, Reading, Signal
from terret_preferences.interpretation.rules import read, read_statement
from terret_preferences.interpretation.words import check_words, instruction, same_subject

__all__ = [
    "NOTHING",
    "Kind",
    "Reading",
    "Signal",
    "check_words",
    "instruction",
    "key",
    "read",
    "read_statement",
    "same_subject",
]
