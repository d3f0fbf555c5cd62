import pytest

from terret_preferences.interpretation import relate, withdraws


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always use metric units.", "Please always use the metric system."),
        ("Use tabs, not spaces.", "Again, use tabs instead of spaces"),
        ("Use tabs.", "Use tabs, not spaces."),
        ("Don't use em dashes.", "Stop using em dashes!"),
        ("Call me Sam.", "I go by Sam."),
    ],
)
def test_two_wordings_of_one_wish_are_the_same(older, newer):
    assert relate(newer, older) == relate(older, newer) == "same"


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("From now on, call me Kim.", "From now on, call me Alex."),
        ("Always answer in Spanish.", "From now on, reply in English."),
        ("Always add a fun fact.", "Never add fun facts."),
        ("From now on, give distances in kilometres.", "Always give distances in miles"),
        ("Use tabs, not spaces.", "Use spaces, not tabs."),
        ("Use British spelling.", "Use American spelling."),
        ("Keep answers under 100 words.", "Keep answers under 300 words."),
        ("I prefer tea to coffee.", "I prefer coffee to tea."),
        ("Antworte immer auf Deutsch.", "Antworte immer auf Englisch."),
    ],
)
def test_wishes_that_cannot_both_be_followed_contradict(older, newer):
    assert relate(newer, older) == relate(older, newer) == "contradicts"


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Always cite sources.", "Never cite Wikipedia as a source."),
        ("Ask me before deleting files.", "Don't ask me before running the tests."),
        ("I'm allergic to peanuts.", "I'm allergic to walnuts."),
        ("Always cc Sam", "Always cc Priya"),
        ("I love French food.", "I love Italian food."),
        ("I like French.", "I speak German."),
        ("Write emails in German.", "Write code comments in English."),
        ("Give distances in kilometres.", "Give prices in euros."),
        ("Translate English into French.", "Translate French into English."),
        ("Never push to main.", "Never push to main unless I say hotfix."),
        ("Call me Sam.", "Call me when the build fails."),
        ("Never use port 80.", "Never use port 22."),
    ],
)
def test_wishes_that_can_both_hold_are_unrelated(older, newer):
    assert relate(newer, older) == relate(older, newer) == "unrelated"


@pytest.mark.parametrize(
    ("older", "withdrawal", "ends"),
    [
        ("Give distances in kilometres.", "Forget what I said about kilometres", True),
        ("Give distances in kilometres.", "You no longer need to give distances in kilometers", True),
        ("Give distances in kilometres.", "Forget what I said about the deadline", False),
        ("Always add a fun fact.", "Stop adding fun facts.", True),
        ("Never add fun facts.", "Stop adding fun facts.", False),
        ("Always cite sources.", "Stop citing Wikipedia as a source.", False),
        ("I'd rather you wrote in French.", "Go back to English.", True),
        ("Always answer in English.", "Go back to English.", False),
        ("I'm allergic to peanuts.", "Stop suggesting peanuts.", False),
        ("I'm allergic to peanuts.", "No more peanuts.", False),
    ],
)
def test_a_withdrawal_ends_only_what_it_names(older, withdrawal, ends):
    assert withdraws(withdrawal, older) is ends
