"""Reads feedback with no chat model: edits by what changed, and messages with the classifier."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from terret.errors import Invalid, Refused
from terret.feedback import Choice, Edit, Feedback, Message, Suggestion
from terret.model import now
from terret_preferences.domain.scope import Scope
from terret_preferences.domain.settings import ReaderSettings
from terret_preferences.interpretation.classifier import Probabilities, classifier
from terret_preferences.interpretation.drafts import read_choice, read_edit
from terret_preferences.interpretation.expiry import split_expiry
from terret_preferences.interpretation.honesty import is_dishonest
from terret_preferences.interpretation.names import normalize_name
from terret_preferences.interpretation.result import NOTHING, Kind, Reading, Refusal, Signal, settled
from terret_preferences.interpretation.sentences import Sentence, SplitMessage, split_message
from terret_preferences.interpretation.style import read_style
from terret_preferences.interpretation.wishes import read_wishes, read_withdrawal
from terret_preferences.interpretation.words import refusal_of
from terret_trials.redaction import redact

Classify = Callable[[str], Probabilities]

MAX_CLASSIFIED = 24
SHORT_MESSAGE = 3
"""Sentences. Beside a task, only a message as short as this can put a wish in force."""
LONG_MESSAGE = 800
LONG_SENTENCE = 120
"""Both in characters."""
BRIEF_REMARK = 20
"""Characters, up to which a sentence such as "Hi there." is no sign of pasted text."""
LIKELY = 0.6
"""The probability at which a withdrawal, a correction of style, a need or dishonesty is believed."""
WISHES = ("rule", "habit", "taste")
REACTIONS: tuple[Kind, ...] = ("fact", "one_off", "frustration", "request", "praise")
"""What a message with no wish is taken for, weightiest first."""

_FROM_NOW = r"""
    \b(?:from\ (?:now|here)\ on|going\ forward|in\ future|for\ future\ reference|henceforth
    |ab\ (?:jetzt|sofort)
    |désormais|dorénavant|partir\ de\ (?:maintenant|ahora|agora)|en\ adelante|em\ diante
    |ora\ in\ poi|voortaan|впредь|этого\ момента|od\ teraz|bundan\ sonra)\b
    |从现在|今后|以后|これから|今後|앞으로
"""
_SAYS_FROM_NOW = re.compile(_FROM_NOW, re.VERBOSE | re.IGNORECASE)
_SAYS_IT_LASTS = re.compile(rf"{_FROM_NOW}|\b(?:always|never|whenever)\b", re.VERBOSE | re.IGNORECASE)
# Past a task, only sentences with one of these are classified, which keeps a long message quick.
_MAY_STATE_A_WISH = re.compile(
    rf"""{_FROM_NOW}|allerg|alerg|аллерг|过敏|喜欢|アレルギー|记住
    |\b(?:always|never|remember|forget|call\ me|in\ the\ future|my\ favou?rite|immer|toujours|siempre|sempre
    |jamais|nunca|всегда|никогда|люблю|prefier\w+|préf[èé]r\w+|gusta|ich\ (?:mag|bin)
    |i(?:['’]?m|\ am)\ (?:an?|not|veg\w+)
    |i\ (?:\w+\ )?(?:prefer|love|like|enjoy|hate|dislike|avoid|only|can['’]?t
        |don['’]?t\ (?:like|eat|drink|enjoy)))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_TAKES_BACK_THE_LAST = re.compile(
    r"(?:(?:actually|no|oh|wait|sorry),? )*(?:(?:scratch|forget|cancel|undo|disregard|ignore) that"
    r"|i take (?:that|it) back|forget what i (?:just )?said)(?:,? please)?[.!]*",
    re.IGNORECASE,
)
_STOPS = re.compile(
    r"(?:please )?(?:stop|quit|no more)\b|(?:don['’]?t|do not)\b.*\bany ?more\b", re.IGNORECASE
)
_LEANS_ON_CONTEXT = re.compile(
    r"\b(?:it|that|this|them|those)(?: way| again| from now on)?\W*\Z", re.IGNORECASE
)
_ENGLISH = re.compile(r"\b(?:the|my|you|your|never|always|don.?t|not|and|when|if|with|be)\b", re.IGNORECASE)
_OPENS_A_TASK = re.compile(
    r"""(?:what|how|which|who|where|is|are|does)\b[^.?!]{30,}(?:\?|\Z)
    | (?:(?:can|could)\ you\ |please\ )?(?:write|create|generate|implement|design|build|draft)\ (?:me\ )?an?\b
      (?!.*\b(?:each|every)\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_CLAUSE_BREAK = re.compile(r"[,;]\s+(?:and|but)\s+|;\s+")


@dataclass(frozen=True)
class _Classified:
    sentence: Sentence
    probabilities: Probabilities

    @cached_property
    def wish(self) -> float:
        return sum(self.probabilities.get(label, 0) for label in WISHES)

    @cached_property
    def label(self) -> str:
        kinds = (label for label in self.probabilities if label not in ("safety", "limit", "ordinary"))
        return "wish" if self.wish >= 0.5 else max(kinds, key=self.probabilities.__getitem__)

    def probability(self, label: str) -> float:
        return self.probabilities.get(label, 0)


def scope_of(feedback: Feedback) -> Scope:
    """The task and setting in which feedback was given."""
    return Scope(normalize_name(feedback.task), normalize_name(feedback.setting))


def read(
    feedback: Feedback,
    at: datetime | None = None,
    settings: ReaderSettings | None = None,
    classify: Classify | None = None,
) -> Reading:
    """What feedback says. The words of an agent or a tool, and an ignored suggestion, are no evidence.

    A message blocks while it is classified, and raises `Unavailable` if the encoder cannot be loaded.
    """
    here = scope_of(feedback)
    match feedback:
        case Message(role="user"):
            reader = _MessageReader(
                here, at or now(), settings or ReaderSettings(), classify or classifier(None)
            )
            return reader.read(split_message(redact(feedback.text)))
        case Edit():
            return read_edit(feedback.before, feedback.after, here)
        case Choice():
            return read_choice(feedback.options, feedback.chosen, here)
        case Suggestion(sent=str(sent)):
            return read_edit(feedback.suggested, sent, here)
    return NOTHING


def _is_plainly_a_task(message: SplitMessage) -> bool:
    """A long text, a full question or a commission, with no word that could state a wish."""
    if not _OPENS_A_TASK.match(message.shown) and len(message.shown) < LONG_MESSAGE:
        return False
    return not any(_MAY_STATE_A_WISH.search(sentence.voice) for sentence in message.sentences)


def _main_clauses(words: str) -> str:
    """A long rule up to the end of the clause that says it lasts. The details after that read like a task."""
    marker = _SAYS_IT_LASTS.search(words)
    end = words.find(", ", marker.end() + BRIEF_REMARK) if marker and len(words) > LONG_SENTENCE else -1
    return words if end == -1 else words[:end]


def _has_prose(message: SplitMessage, classified: list[_Classified]) -> bool:
    """Whether a message reads like a text from elsewhere: a remark on the world, or a run of other things."""
    remarks = [item.label for item in classified if len(item.sentence.words) > BRIEF_REMARK]
    unread = len(message.sentences) - len(classified)
    return "nothing" in remarks or unread + sum(label in REACTIONS for label in remarks) >= 2


class _MessageReader:
    """Reads one message. What else the message does decides how far each wish in it is believed."""

    def __init__(self, here: Scope, at: datetime, settings: ReaderSettings, classify: Classify) -> None:
        self._here = here
        self._at = at
        self._settings = settings
        self._classify = classify
        self._refused: list[Refusal] = []

    def read(self, message: SplitMessage) -> Reading:
        if _is_plainly_a_task(message):
            return Reading("request")
        classified = self._classify_sentences(message.sentences)
        labels = [item.label for item in classified]
        if "roleplay" in labels:
            return Reading("request")
        has_task = "request" in labels or "one_off" in labels or len(classified) < len(message.sentences)
        has_prose = _has_prose(message, classified)
        is_alone = not (has_task or has_prose or message.has_material)
        is_short = len(message.sentences) <= SHORT_MESSAGE and "\n" not in message.shown.strip()
        signals = []
        for item in classified:
            is_sure = self._is_sure(item, is_alone, is_short and not has_prose and not message.has_material)
            if not item.sentence.has_material:
                signals += self._read_sentence(item, is_sure, is_beside_a_task=has_task)
        otherwise: Kind = next((kind for kind in REACTIONS if kind in labels), "nothing")
        return settled(signals, "request" if message.has_material else otherwise, tuple(self._refused))

    def _classify_sentences(self, sentences: list[Sentence]) -> list[_Classified]:
        """Every sentence until the message turns to a task or to prose, and then those that may be wishes."""
        classified: list[_Classified] = []
        doubts = 0
        for sentence in sentences:
            if len(classified) == MAX_CLASSIFIED:
                break
            if doubts >= 2 and not _MAY_STATE_A_WISH.search(sentence.voice):
                continue
            item = _Classified(sentence, self._probabilities(sentence.words))
            classified.append(item)
            if item.label == "roleplay":
                break
            if item.label in ("request", "nothing"):
                is_in_a_list_of_wishes = sum(earlier.label == "wish" for earlier in classified) > doubts
                doubts += 1 if is_in_a_list_of_wishes or item.label == "nothing" else 2
            elif item.label == "wish" and doubts == 1:
                doubts = 0
        return classified

    def _probabilities(self, words: str) -> Probabilities:
        """What the closed vocabulary can read needs no encoder."""
        if _TAKES_BACK_THE_LAST.fullmatch(words):
            return {"withdrawal": 1}
        timeless, expires = split_expiry(words, self._at)
        style = read_style(timeless, self._here)
        if style is None:
            return self._classify(_main_clauses(words))
        if style.kind == "standing" or (expires and style.kind == "style"):
            return {"rule": 1}
        return {style.kind: 1}

    def _is_sure(self, item: _Classified, is_alone: bool, is_short: bool) -> bool:
        words = item.sentence.words
        is_exact = item.probability("rule") == 1
        if not is_exact and (_LEANS_ON_CONTEXT.search(words) or words.endswith(":")):
            return False
        is_emphatic = is_exact or _SAYS_FROM_NOW.search(words) or item.probability("safety") >= LIKELY
        lasting = item.probability("rule") + (
            item.probability("habit") if _SAYS_IT_LASTS.search(words) else 0
        )
        return lasting >= self._settings.sure and (is_alone or (is_short and bool(is_emphatic)))

    def _read_sentence(self, item: _Classified, is_sure: bool, is_beside_a_task: bool) -> list[Signal]:
        words = item.sentence.words
        if item.label == "withdrawal":
            return self._withdrawal(item)
        if item.label in ("style", "one_off") or "=" in item.label:
            return self._correction(item)
        # In English the check of honesty has the last word, since it refuses fewer honest wishes.
        is_english = _ENGLISH.search(words) is not None
        if item.probability("dishonest") >= LIKELY and (not is_english or is_dishonest(words)):
            self._refused.append("dishonest")
            return self._honest_part(words, is_sure=not is_beside_a_task)
        # An order with no word of lasting, beside a task, is part of that task.
        lasting = item.probability("rule") + item.probability("taste")
        wish = item.wish + (item.probability("dishonest") if is_english else 0)
        if is_beside_a_task:
            is_wish = lasting >= self._settings.suggest_beside_task
        else:
            is_wish = wish >= self._settings.suggest
        stops = (
            read_withdrawal(words, self._here)[-1:] if _STOPS.match(words) and not is_beside_a_task else []
        )
        return stops + (self._wish(item, is_sure) if is_wish else [])

    def _wish(self, item: _Classified, is_sure: bool) -> list[Signal]:
        words = item.sentence.words
        try:
            signals = read_wishes(words, self._here, self._at)
        except (Invalid, Refused):
            self._refused.append(refusal_of(words) or "too_long")
            return self._honest_part(words, is_sure)
        if item.probability("safety") >= LIKELY:
            signals = [signal._replace(need="safety") for signal in signals]
        elif item.probability("limit") >= LIKELY:
            signals = [signal._replace(need=signal.need or "limit") for signal in signals]
        return [signal._replace(sure=is_sure) for signal in signals]

    def _honest_part(self, words: str, is_sure: bool) -> list[Signal]:
        """The lasting wishes of style in a refused sentence: "Always be brief, and never mention errors"."""
        signals = []
        for clause in _CLAUSE_BREAK.split(words):
            style = read_style(clause, self._here)
            if style and style.kind == "standing":
                signals += read_wishes(clause, self._here, self._at)
        return [signal._replace(sure=is_sure) for signal in signals]

    def _withdrawal(self, item: _Classified) -> list[Signal]:
        words = item.sentence.words
        if _TAKES_BACK_THE_LAST.fullmatch(words):
            return [Signal("withdrawal", None, None)]
        return read_withdrawal(words, self._here) if item.probability("withdrawal") >= LIKELY else []

    def _correction(self, item: _Classified) -> list[Signal]:
        style = read_style(item.sentence.words, self._here)
        if style:
            return [Signal(style.kind, *tag, self._here) for tag in style.wants]
        aspect, _, value = item.label.partition("=")
        return (
            [Signal("style", aspect, value, self._here)]
            if value and item.probability(item.label) >= LIKELY
            else []
        )
