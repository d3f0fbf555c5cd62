"""Which of a campaign's runs share replies."""

from tests.proposer.test_search import additive, run_campaign, switches


async def test_a_race_starts_from_recordings_and_a_confirmation_from_none():
    port = switches(additive(a=0.3))
    await run_campaign(port, env=["OPENAI_API_KEY"], max_runs=4000)

    assert 2 * len(port.sharing) > 0.75 * len(port.runs)
    assert all(first.case == sharing.partner.case for first, sharing in port.sharing.items())
    recordings = [(first.case, sharing.recording) for first, sharing in port.sharing.items()]
    confirmation = [name for _, name in recordings].index(None)
    assert len(set(recordings[:confirmation])) == confirmation > 0


async def test_an_agent_that_calls_no_model_through_the_gateway_shares_nothing():
    port = switches(additive(a=0.3))
    await run_campaign(port, max_runs=300)
    assert port.runs
    assert not port.sharing
