"""The aspects of style that Terret knows, with all that it ever says about each."""

from typing import NamedTuple

OTHER = "other"
"""A standing instruction that fits no aspect. It has no value, and is kept in the user's words."""


class Value(NamedTuple):
    """The wording for one value of an aspect, such as `shorter`."""

    instruction: str
    """For a prompt. Each says what must stay, so that following it cannot cost correctness."""
    prediction: str
    """What a trial should see if the user wants this."""
    option: str
    """This value as an answer to its aspect's question."""


class Aspect(NamedTuple):
    """One dimension of style, such as length: the question that asks about it, and its values."""

    question: str
    values: dict[str, Value]


ASPECTS = {
    "length": Aspect(
        "Would you like these shorter or more detailed?",
        {
            "shorter": Value(
                "Keep it short. Leave out no fact, warning or failure that the user needs.",
                "fewer cuts and fewer requests to shorten",
                "Shorter",
            ),
            "longer": Value(
                "Go into detail, with the reasons and steps. Add nothing that you do not know.",
                "fewer additions and fewer requests for detail",
                "More detailed",
            ),
        },
    ),
    "opening": Aspect(
        "Should these start with the main point or with some background?",
        {
            "direct": Value(
                "Start with the main point. Put any background that the reader needs after it.",
                "fewer edits to the opening",
                "The main point",
            ),
            "background": Value(
                "Start with a sentence or two of background, unless the matter is urgent.",
                "fewer edits to the opening",
                "Some background",
            ),
        },
    ),
    "tone": Aspect(
        "Do you prefer a casual or a formal tone here?",
        {
            "casual": Value(
                "Use a casual tone. Keep facts and warnings exact.", "fewer corrections of tone", "Casual"
            ),
            "formal": Value(
                "Use a formal tone. Keep the meaning plain.", "fewer corrections of tone", "Formal"
            ),
        },
    ),
    "format": Aspect(
        "Do you prefer bullet points, paragraphs or a table here?",
        {
            "bullets": Value(
                "Use bullet points, unless the task sets the format.",
                "fewer changes of format",
                "Bullet points",
            ),
            "prose": Value(
                "Write in paragraphs, unless the task sets the format.",
                "fewer changes of format",
                "Paragraphs",
            ),
            "table": Value(
                "Use a table where the content fits one, unless the task sets the format.",
                "fewer changes of format",
                "A table",
            ),
        },
    ),
    "emoji": Aspect(
        "Would you like emoji here?",
        {
            "none": Value("Use no emoji, except in quoted text.", "fewer emoji removed", "No emoji"),
            "some": Value("Use an emoji or two, except with bad news.", "fewer emoji added", "Some emoji"),
        },
    ),
    "initiative": Aspect(
        "Should I check with you first, or go ahead?",
        {
            "ask": Value(
                "Check with the user before you act or fill a gap with a guess.",
                "fewer objections to acting without asking",
                "Check first",
            ),
            "act": Value(
                "Go ahead without asking, unless a step is risky, cannot be undone or needs approval.",
                "fewer objections to being asked",
                "Go ahead",
            ),
        },
    ),
}
