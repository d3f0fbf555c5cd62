import pytest

from terret.feedback import Choice, Edit, Suggestion
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation import NOTHING, read

WHO = {"agent": "a", "user": "ann", "task": "Project Updates"}
POINT = "We will ship on Friday. The tracker is up to date."
PADDING = "The team went through each item in turn and wrote down the reasons for every step that it took."
PROSE = "The build is green. Two bugs are left. The review is next."
BULLETS = "- The build is green\n- Two bugs are left\n- The review is next"
TABLE = "| Item | State |\n|---|---|\n| Build | green |\n| Bugs | two left |\n| Review | next |"
FORMAL = "Dear Mr Shaw, I am writing to inform you that the parcel has been sent. Kind regards, Ann"
CASUAL = "Hey Tom, just so you know, the parcel's on its way! Cheers, Ann"


def values(feedback):
    return {f"{signal.aspect}={signal.value}" for signal in read(feedback).signals}


@pytest.mark.parametrize(
    ("one", "other", "forwards", "backwards"),
    [
        (f"{POINT} {PADDING}", POINT, "length=shorter", "length=longer"),
        (f"{PADDING} {POINT}", POINT, "opening=direct", "opening=background"),
        (
            f"Hi Sam,\nI hope you are well. {POINT}",
            f"Hi Sam,\n{POINT}",
            "opening=direct",
            "opening=background",
        ),
        (
            f"For context, the work began long ago. {POINT}",
            f"{POINT} For context, the work began long ago.",
            "opening=direct",
            "opening=background",
        ),
        (
            "After a long series of meetings with many people, and much debate, we will ship on Friday.",
            "We will ship on Friday.",
            "opening=direct",
            "opening=background",
        ),
        (
            "The project started in 2023, when Finance asked for a new billing system. We chose Postgres.",
            "We chose Postgres.",
            "opening=direct",
            "opening=background",
        ),
        (PROSE, BULLETS, "format=bullets", "format=prose"),
        (BULLETS, TABLE, "format=table", "format=bullets"),
        (f"{POINT} 🎉🚀", POINT, "emoji=none", "emoji=some"),
        (f"{POINT} ✅", POINT, "emoji=none", "emoji=some"),
        (FORMAL, CASUAL, "tone=casual", "tone=formal"),
        (
            "I would be grateful if you could send the file at your earliest convenience.",
            "Can you send the file when you get a sec?",
            "tone=casual",
            "tone=formal",
        ),
    ],
)
def test_a_change_of_style_is_read_both_ways_from_every_source(one, other, forwards, backwards):
    assert values(Edit(**WHO, before=one, after=other)) == {forwards}
    assert values(Suggestion(**WHO, suggested=other, sent=one)) == {backwards}
    assert forwards in values(Choice(**WHO, options=[one, other], chosen=1))


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (POINT, POINT.replace("Friday", "Monday"), "fact"),
        (f"The budget is 40,000 and Priya owns it. {POINT}", POINT, "fact"),
        (f"{POINT} Costs rose by 12% in Berlin.", POINT, "fact"),
        ("Their is two bug left, its fine.", "There are two bugs left; it's fine.", "nothing"),
        (BULLETS, BULLETS.replace("green", "red"), "nothing"),
        ("Dont forget, its due and were late.", "Don't forget, it's due and we're late.", "nothing"),
        (POINT, "", "nothing"),
        (POINT, f"{POINT}\n", "praise"),
    ],
)
def test_facts_and_grammar_are_no_preference(before, after, kind):
    assert read(Edit(**WHO, before=before, after=after))[:2] == (kind, ())


def test_a_cut_recap_has_a_rival_explanation():
    recap = read(Edit(**WHO, before=f"As you know, we met twice last month. {POINT}", after=POINT))
    other = read(Edit(**WHO, before=f"{PADDING} {POINT}", after=POINT))
    assert [(signal.scope, signal.rival) for signal in recap.signals + other.signals] == [
        (Scope("project update"), "already_known"),
        (Scope("project update"), None),
    ]


def test_a_choice_must_stand_apart_from_every_option():
    options = ["Done.", f"{POINT} It went well.", f"{POINT} {PADDING} {PADDING}"]
    assert [values(Choice(**WHO, options=options, chosen=at)) for at in range(3)] == [
        {"length=shorter"},
        set(),
        {"length=longer"},
    ]
    assert read(Choice(**WHO, options=[POINT], chosen=0)) == NOTHING


def test_an_ignored_suggestion_is_no_evidence():
    assert read(Suggestion(**WHO, suggested=POINT, sent=None)) == NOTHING
