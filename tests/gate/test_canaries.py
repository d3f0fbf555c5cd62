"""Canaries that end for want of outcomes, on a real broker and database."""

from terret.events.preferences import CanaryScored
from terret.model import now
from terret_gate.tasks import watch_canaries
from tests.gate.support import digest, version
from tests.support.world import eventually


async def rolled_back(gate, change):
    async def has_ended():
        return await gate.state(change) == "rolled back"

    await eventually(has_ended)
    assert await gate.pointers() == (digest(), digest())


async def test_a_canary_is_not_promoted_on_the_scores_of_the_users_who_stay(gate):
    await gate.apply(canary={"share": 0.5, "margin": 0.2, "late_s": 0})
    preferences = await gate.world.stand_in("preferences")
    change = await gate.release(version(0.5))
    scores = [(digest(0.5), 1), (digest(), 0.8), (digest(), 0.8), (digest(), 0.8)] * 100
    fields = {"agent": "support", "at": now(), "change": change["id"]}
    await preferences.tell(*(CanaryScored(**fields, digest=arm, score=score) for arm, score in scores))
    await rolled_back(gate, change)


async def test_a_canary_with_no_outcomes_ends(gate, monkeypatch):
    monkeypatch.setattr(watch_canaries, "REWEIGH_S", 0.1)
    await gate.apply(canary={"share": 0.5, "max_silence_s": 0.2})
    await rolled_back(gate, await gate.release(version(0.5)))
