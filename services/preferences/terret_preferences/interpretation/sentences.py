"""Cuts a message into sentences, each whole with its brackets, its conditions and its list's heading."""

import re
from typing import NamedTuple

from terret_preferences.interpretation.quoting import MASK, PASTED, masked

MAX_READ = 4000
"""Characters read of a longer message, half from each end: what lies between is a document."""
MAX_HEADING = 80

_LINE = re.compile(r"[^\n]+")
_BULLET = re.compile(r"\s*(?:[-*+•–]\s|\d{1,2}[.)]\s)\s*")
_END = re.compile(
    r"""\([^()]{0,300}\)
    | (?<!\b\w\.\w)(?<!\b[DM]r)(?<!\bMrs)(?<!\bMs)(?<!\bvs)(?<!\bProf)(?<!\betc)(?<!\bSt)
      (?P<end>[.!?]++(?=\s)|[。！？।؟]++)
      (?!\s*+(?:\(|(?:unless|except|but|only\ (?:if|when)|otherwise|even|instead|that\ (?:includes|means)
          |außer|sauf|salvo|excepto|tranne|кроме)\b|除非|ただし))""",
    re.VERBOSE | re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")
_LONG_QUOTE = re.compile(f"{MASK}{{41,}}|{PASTED}+")


class Sentence(NamedTuple):
    """One sentence in the user's own voice."""

    words: str
    """As it was written, with any short quotation in it, as in: never say "delve"."""
    voice: str
    """The same, with its quotations masked."""

    @property
    def has_material(self) -> bool:
        """Whether it hands over a text, rather than naming a word or two."""
        return _LONG_QUOTE.search(self.voice) is not None


class SplitMessage(NamedTuple):
    """A message, as its sentences."""

    sentences: list[Sentence]
    has_material: bool
    """Something in it is pasted, or quoted at length."""
    shown: str
    """The message without that material, as a model may see it."""


def split_message(message: str) -> SplitMessage:
    """The sentences of a message that have words of the user's own."""
    text = _ends(message)
    voice = _ends(masked(message))
    sentences: list[Sentence] = []
    heading = None
    for line in _LINE.finditer(voice):
        bullet = _BULLET.match(line[0])
        start = line.start() + (bullet.end() if bullet else 0)
        found = _sentences_of_line(text[start : line.end()], voice[start : line.end()])
        if bullet and heading:
            if sentences[-1:] == [heading]:
                sentences.pop()
            found = [Sentence(f"{heading.words} {s.words}", f"{heading.voice} {s.voice}") for s in found]
        elif found:
            is_heading = found[-1].words.endswith(":") and len(found[-1].words) <= MAX_HEADING
            heading = found[-1] if is_heading else None
        sentences += found
    shown = _without_material(text, voice)
    return SplitMessage(sentences, shown != text, shown)


def _ends(text: str) -> str:
    return text if len(text) <= MAX_READ else f"{text[: MAX_READ // 2]}\n{text[-MAX_READ // 2 :]}"


def _sentences_of_line(text: str, voice: str) -> list[Sentence]:
    ends = [mark.end() for mark in _END.finditer(voice) if mark["end"]]
    spans = zip([0, *ends], [*ends, len(voice)], strict=True)
    found = [Sentence(text[start:end].strip(), voice[start:end].strip()) for start, end in spans]
    return [sentence for sentence in found if _LETTER.search(sentence.voice)]


def _without_material(text: str, voice: str) -> str:
    for quote in reversed(list(_LONG_QUOTE.finditer(voice))):
        text = f"{text[: quote.start()]}[quoted text]{text[quote.end() :]}"
    return text
