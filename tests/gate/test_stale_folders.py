"""A harness that was made from an earlier version must not be judged as if it undid what came since."""

import pytest

from terret.errors import Refused
from terret.events import Actor
from terret.events.gate import ProposalAnswered
from terret.events.proposer import ProposalSubmitted
from terret.model import now
from terret_gate.domain import missing_edits
from tests.gate.support import digest, version


@pytest.mark.parametrize(
    ("before", "after", "submitted", "is_behind"),
    [
        ("a = 0|b = 0", "a = 1|b = 0", "a = 0|b = 1", True),
        ("a = 0|b = 0", "a = 1|b = 1", "a = 2|b = 0", True),
        ("a = 0|b = 0", "a = 1|b = 0", "a = 2|b = 0", False),
        ("a = 0|b = 0", "a = 1|b = 0", "a = 1|b = 1", False),
        ("Be kind.", "Be kind.|Retry a lookup twice.", "Be very kind.", True),
        ("Be kind.", "Be kind.|Retry a lookup twice.", "Be kind.|Sign with your name.", True),
        ("Be kind.", "Be kind.|Retry a lookup twice.", "Be kind.|Retry a lookup thrice.", False),
        ("Be kind.", "Be kind.|Retry.|Cite.", "Be kind.|Cite.", False),
        ("Be kind.", "Be kind. Retry a lookup twice.", "Be very kind.", True),
        ("Be kind.", "Be kind. Retry a lookup twice.", "Be very kind. Retry a lookup twice.", False),
        ("Guess when unsure.", "Ask when in doubt.", "Guess when really unsure.", True),
        ("Guess when unsure.", "Ask when in doubt.", "Check first, always.", False),
        ("Be kind.|Guess.", "Be kind.", "Be very kind.|Guess.", True),
        ("Be kind.|Guess.", "Be kind.", "Be very kind.", False),
        ("One.|Two.", "One.|Two.|Three.", "Three.|One.|Two.", False),
        ("One.", "One.|Two.", "One.\r|Two.\r|Three.", False),
    ],
)
def test_a_missing_edit_is_told_from_a_reworded_one(before, after, submitted, is_behind):
    before, after, submitted = ({"a.md": text.replace("|", "\n")} for text in (before, after, submitted))
    found = missing_edits.compare(before, after, after, submitted, by_words=True)
    assert found.lacking == (["a.md"] if is_behind else [])


@pytest.fixture
async def campaign(gate, sqlite_world):
    """A campaign whose proposal, `found`, has raised the skill and is accepted."""
    await gate.apply()
    proposer = await sqlite_world.stand_in("proposer")
    fields = {"campaign": "c", "started_by": Actor(name="author"), "parent": digest(), "summary": ""}
    await proposer.tell(
        ProposalSubmitted(agent="support", at=now(), proposal="found", files=version(0.5), **fields)
    )
    await proposer.hear(ProposalAnswered)
    return {"id": "found"}


async def test_a_folder_that_lacks_a_campaigns_edit_is_refused_before_anything_is_recorded(gate, campaign):
    stale = version(note="Be brief.")
    with pytest.raises(Refused, match=r"lacks accepted edits in settings\.toml"):
        await gate.submit(stale)
    await gate.approve(campaign)
    logged = await gate.logged()
    with pytest.raises(Refused, match=f"lacks released edits in settings.toml.*--parent {digest()[:12]}"):
        await gate.submit(stale)
    assert await gate.logged() == logged

    assert (await gate.propose(stale, parent="best"))["decision"] == "rejected"
    rebased = await gate.propose(stale, parent=digest()[:12], claim="no-worse")
    assert (rebased["digest"], rebased["decision"]) == (digest(0.5, "Be brief."), "accepted")
    with pytest.raises(Refused, match="behind"):
        await gate.submit(version(note="Be brief.\nBe kind."))


async def test_authors_rework_released_lines_and_their_own_edits_with_no_flag(gate, campaign):
    await gate.approve(campaign)
    assert (await gate.propose(version(0.4)))["decision"] == "rejected"
    assert (await gate.propose(version(0.6, "Be brief.")))["decision"] == "accepted"
    await gate.release(version(0.75, "Cite a source."))
    assert (await gate.propose(version(1, "Name the page.")))["decision"] == "accepted"


async def test_an_edit_released_from_another_folder_is_missed_too(gate):
    await gate.apply()
    await gate.release(version(0.5, "Be brief."))
    with pytest.raises(Refused, match=r"lacks released edits in prompt\.md that"):
        await gate.submit(version(0.75))


async def test_only_its_author_may_go_without_an_accepted_edit(gate):
    await gate.apply()
    hers = await gate.propose(version(0.5), "ann")
    stale = version(note="Be brief.")
    with pytest.raises(Refused, match="behind"):
        await gate.submit(stale, "bob")
    assert (await gate.submit(stale, "ann"))["parent"] == hers["digest"]


async def test_an_emergency_from_a_folder_that_is_behind_says_what_it_undoes(gate):
    await gate.apply()
    await gate.release(version(0.5, "Be brief."))
    behind = await gate.post("/emergencies", files=version(0.75), reason="Urgent.")
    [caution] = behind["cautions"]
    assert "undoes released edits in prompt.md." in caution["text"]
    assert (await gate.post("/emergencies", files=version(0.75, "Be brief."), reason="Urgent."))[
        "cautions"
    ] == []
