"""Reads feedback with no model."""

from datetime import datetime
from itertools import pairwise

from terret.feedback import Choice, Edit, Feedback, Message, Suggestion
from terret_preferences.domain.aspects import OTHER
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation.drafts import read_choice, read_edit
from terret_preferences.interpretation.english.message import read_message
from terret_preferences.interpretation.english.terms import terms
from terret_preferences.interpretation.names import key
from terret_preferences.interpretation.result import NOTHING, Reading, Signal
from terret_preferences.interpretation.words import check_words


def scope_of(feedback: Feedback) -> Scope:
    return Scope(key(feedback.task), key(feedback.setting))


def read(feedback: Feedback) -> Reading:
    """The words of an agent or a tool, and an ignored suggestion, are no evidence."""
    match feedback:
        case Message(role="user"):
            return read_message(feedback.text, scope_of(feedback))
        case Edit():
            return read_edit(feedback.before, feedback.after, scope_of(feedback))
        case Choice():
            return read_choice(feedback.options, feedback.chosen, scope_of(feedback))
        case Suggestion(sent=str(sent)):
            return read_edit(feedback.suggested, sent, scope_of(feedback))
    return NOTHING


def read_wish(text: str, task: str | None, at: datetime) -> Signal:
    """A wish that is given as one, by the user or their agent, with its tag, need and expiry.

    Raises `Refused` if it is dishonest or holds a secret, and `Invalid` if it is empty or too long.
    """
    words = check_words(text)
    return read_statement(words, task) or Signal("standing", OTHER, None, words=words)


def read_statement(words: str, task: str | None) -> Signal | None:
    """Words that say one known aspect are that aspect, so that they meet its other statements.

    None if they say anything more, since the words themselves would be lost.
    """
    signals = read_message(f"From now on, {words}", Scope(task)).signals
    found = [signal for signal in signals if signal.kind == "standing"]
    if len(found) != 1 or not found[0].value:
        return None
    said, _ = terms(words, found[0].scope)
    # A verb after "the" is a noun that the rules do not know: "keep the schedule loose".
    nouns = (term for before, term in pairwise(said) if "the" in before.tags and "work" in term.tags)
    says_more = not all(term.tags for term in said) or any(
        not term.tags & {"task", "draft"} for term in nouns
    )
    # "Ask before" always goes on to name some action.
    return None if says_more and found[0].aspect != "initiative" else found[0]
