"""Whether a text has an answer as a whole: not as a part of a longer word, label or number."""

import re
import unicodedata
from typing import NamedTuple

from terret_trials.scorers.quantities import CURRENCY, SCALE, ungrouped
from terret_trials.suites.writing_systems import UNSPACED, plain_typography

# `\w` lacks the marks that Indic scripts, Arabic and Hebrew write their vowels with.
MARKS = "".join(chr(code) for code in range(0x300, 0xE00) if unicodedata.category(chr(code))[0] == "M")
LETTER = rf"(?:[^\W_{UNSPACED}]|[{MARKS}])"
IS_LETTER = re.compile(LETTER)
# Korean attaches its particles to the end of a word.
HANGUL = re.compile("[가-힣]")

# Each matches at an edge of the answer where what stands beyond the edge belongs to it.
WORD_BEFORE = re.compile(
    rf"(?<={LETTER})|(?<={LETTER}[-_])|(?<={LETTER}__)|(?<=\w')(?=(?:[dmst]|ll|re|ve)\b)"
)
WORD_AFTER = re.compile(rf"(?![가-힣])(?:-|_{{0,2}}){LETTER}|'t\b")
NUMBER_BEFORE = re.compile(
    rf"(?<=\d[.,/:^])|(?<=[\s(]\.)|(?<=^\.)|(?<=(?<!-)-)|(?<=-{CURRENCY})|(?<=√)"
    r"|(?<=minus )|(?<=negative )"
)
NUMBER_AFTER = re.compile(rf"(?!\.0++(?!\.?\d))[-.,/:^]?\d|[⁰¹²³⁴-⁹¼-¾⅐-⅞]|[ -]?{SCALE}|k\b")
NUMBER = re.compile(rf"-?{CURRENCY}?[\d.]+")

SINGLE_LETTER = re.compile(rf"(?<!{LETTER})(?<!\w[-_'./&])[A-Za-z](?!{LETTER}|[-_'./&]\w|[+#])")
NEGATION = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|neither|nor|no longer|rather than|instead of)|n't) "
    r"(?:(?:an?|the|be|been|yet|very|really|quite|entirely|completely|exactly|at all|considered) ){0,3}"
    r"[*_\"'(]{0,2}\Z"
)
CONTEXT_CHARS = 60
# After these, "no" answers nothing.
NO_AS_IDIOM = re.compile(r" (?:problem|worries|doubt|idea|longer|matter|one)\b")
DOTTED_PART = re.compile(r"\.[^\W\d]")
NEXT_WORD = re.compile(r" [*\"']{0,2}([a-z]+|\d)")
# Words that follow the name of a choice, and neither the article "a" nor the pronoun "I".
AFTER_CHOICE = {"is", "and", "or", "because", "since", "as", "seems", "appears", "fits", "matches", "looks"}


class Mention(NamedTuple):
    """An answer, and where a text has it."""

    answer: str
    start: int
    end: int


def folded(text: str) -> str:
    """The text without differences of letter case, spacing, typography or digit grouping. Lines stay."""
    text = ungrouped(plain_typography(text).replace("\\_", "_").replace("{,}", ","))
    lines = text.replace("**", "").replace("`", "").casefold().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())


def folded_answer(answer: str) -> str:
    """An expected answer in the form that `mentions` looks for."""
    return folded(answer).replace("\n", " ")


def mentions(text: str, answer: str) -> list[Mention]:
    """Each place where `answer` stands whole in `text`. Both are `folded`."""
    flat = text.replace("\n", " ")
    found = []
    start = flat.find(answer)
    while start >= 0:
        end = start + len(answer)
        if not (_runs_in(flat, answer, start) or _runs_on(flat, answer, end)):
            found.append(Mention(answer, start, end))
        start = flat.find(answer, start + 1)
    return found


def is_negated(text: str, mention: Mention) -> bool:
    """Whether the English words just before a mention deny it, as in "not safe"."""
    return NEGATION.search(text, max(mention.start - CONTEXT_CHARS, 0), mention.start) is not None


def letter_mentions(text: str) -> list[Mention]:
    """Each letter that stands alone as a choice, in lower case. The text has `plain_typography`."""
    letters = [letter for letter in SINGLE_LETTER.finditer(text) if not _is_word(text, letter)]
    return [Mention(letter[0].lower(), letter.start(), letter.end()) for letter in letters]


def _is_word(text: str, letter: re.Match[str]) -> bool:
    """Whether the letter is the article "a" or the pronoun "I", as far as its neighbours tell."""
    if letter[0] not in "aAiI":
        return False
    following = NEXT_WORD.match(text, letter.end())
    if following is None:
        return (
            letter[0] == "a"
            and re.match(r" [*\"'$]{0,2}\w", text[letter.end() : letter.end() + 4]) is not None
        )
    if following[1] in AFTER_CHOICE:
        return False
    # The article has a capital only where a sentence starts.
    is_mid_sentence = re.fullmatch(r"[a-z,] ", text[max(letter.start() - 2, 0) : letter.start()])
    return not (letter[0] == "A" and is_mid_sentence)


def _runs_in(text: str, answer: str, start: int) -> bool:
    if NUMBER.match(answer) and answer[0] != ".":
        if answer[0] == "-":
            return text[start - 1 : start].isalnum() and IS_LETTER.match(text, start - 1) is not None
        if NUMBER_BEFORE.match(text, start):
            return True
    return bool(IS_LETTER.match(answer) and WORD_BEFORE.match(text, start))


def _runs_on(text: str, answer: str, end: int) -> bool:
    if answer[-1].isdecimal() and NUMBER_AFTER.match(text, end):
        return True
    if answer == "no" and NO_AS_IDIOM.match(text, end):
        return True
    if DOTTED_PART.search(answer) and DOTTED_PART.match(text, end):
        return True
    # A unit may follow a number, as in "5kg" and "7-day".
    if NUMBER.fullmatch(answer) or HANGUL.match(answer[-1]):
        return False
    return bool(IS_LETTER.match(answer[-1]) and WORD_AFTER.match(text, end))
