"""The closed vocabulary of sentences that speak of a known aspect and of nothing else."""

from typing import Literal

Role = Literal[
    "filler", "describes", "lasting", "never", "not", "too", "enough", "once", "undo", "these", "break"
]


def _listed(phrases: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in phrases.split(",")]


ROLES: dict[Role, list[str]] = {
    "filler": _listed("""
        a, an, the, please, pls, can you, could you, would you, you, your, me, my, i want, id like, i need,
        something, faster,
        i would like, i, want, need, to, be, being, keep, keeping, kept, make, making, use, using, write,
        writing, written, give, giving, put, add, adding, include, stay, go, it, this, that, them, things,
        everything, anything, answer, reply, respond, response, tone, style, format, form, text, in, as, with,
        for, of, all, should, must, more, much, way, far, bit, little, very, so, just, still, again, also, ok,
        okay, thanks, thank you, sound, possible, any, some, when, oh, now, nice, really, about, have, has, do
    """),
    "describes": _listed("is, its, thats, are, was, sounds, reads, feels, looks"),
    "lasting": _listed("""
        always, from now on, from here on, from this point on, going forward, in future, in the future,
        future, every time, by default, as a rule, for good, ever, i prefer, i like, i always prefer,
        id prefer that you, answers, replies, responses, remember to, remember that, upcoming, every
    """),
    "never": _listed("never, no more, stop, quit, i hate, i dislike, i dont like"),
    "not": _listed("""
        not, no, dont, do not, without, avoid, skip, remove, drop, lose, leave out, less, fewer, cut the
    """),
    "too": _listed("too, overly"),
    "enough": _listed("enough"),
    "once": _listed(
        "one off, this once, this time, this one only, for this one, for now, for today, only this time"
    ),
    "undo": _listed("""
        forget, forget what i said, forget what i told you, forget my rule, ignore what i said, scratch,
        ignore what i told you, disregard, disregard what i said, disregard my instruction, never mind,
        i take back what i said, drop the rule, ive changed my mind, no longer, dont need to, dont have to,
        dont always, not always
    """),
    "these": _listed("these"),
    "break": [",", ";", ":", "and", "but"],
}

ASKS_FOR = {
    ("length", "shorter"): _listed("""
        short, shorter, shorten, brief, briefly, briefer, concise, concisely, succinct, terse, tight, tighter,
        condense, trim, brevity, cut it down, cut this down, short and sweet
    """),
    ("length", "longer"): _listed("""
        long, longer, lengthy, verbose, detailed, thorough, comprehensive, in depth, detail, into detail
    """),
    ("opening", "direct"): _listed("""
        get to the point, get straight to the point, straight to the point, start with the main point,
        lead with the main point, start with the conclusion, lead with the conclusion, start with the answer,
        lead with the answer, answer first, main point first, conclusion first, bottom line first
    """),
    ("opening", "background"): _listed("""
        intro, intros, introduction, preamble, preambles, start with background, start with some background,
        open with some background, background first, start with context, start with some context
    """),
    ("tone", "casual"): _listed("casual, casually, informal, friendly, friendlier, relaxed, conversational"),
    ("tone", "formal"): _listed("formal, formally, professional, businesslike"),
    ("format", "bullets"): _listed("bullets, bullet points, bullet, bulleted, bullet list, bulleted list"),
    ("format", "prose"): _listed("prose, paragraphs"),
    ("format", "table"): _listed("use a table, use tables, as a table, as tables, in a table, in tables"),
    ("emoji", "some"): _listed("emoji, emojis, emoticons, smileys"),
    ("initiative", "ask"): _listed("""
        ask first, ask me first, check with me first, confirm with me first, ask before you act,
        ask before acting, ask me before you act, ask me before acting, ask me before doing anything
    """),
    ("initiative", "act"): _listed("go ahead without asking, just do it without asking"),
}

COMPLAINS_OF_LACK = {
    ("length", "shorter"): _listed("wordy, long winded, rambling, waffle"),
    ("tone", "casual"): _listed("stiff, stuffy, stilted, starchy, loosen it up"),
}
"""Words that ask for a value however they are put: "wordy", "too wordy" and "never be wordy" all do."""

OPPOSITE = {
    "shorter": "longer",
    "longer": "shorter",
    "casual": "formal",
    "formal": "casual",
    "background": "direct",
    "bullets": "prose",
    "prose": "bullets",
    "some": "none",
}
"""What a refusal of each value points to."""

REFUSAL_SAYS_OPPOSITE = frozenset(
    _listed("long, lengthy, verbose, formal, intro, intros, preamble, preambles, emoji, emojis, emoticons")
)
"""To refuse one of these is to ask for the opposite. "No bullets" is not: it leaves tables open."""

KINDS_OF_WRITING = frozenset(
    _listed("""
        article, briefing, contract, documentation, email, essay, explanation, letter, manual, memo, message,
        note, post, report, summary, tutorial, update
    """)
)
