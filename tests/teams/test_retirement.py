from terret.events import Actor
from terret.events.proposer import ProposalSubmitted
from terret.model import now
from tests.gate.support import digest, version
from tests.preferences import support as feedback
from tests.support.world import eventually
from tests.teams.support import Deployment

AGENT = "/v1/agents/support"


async def test_a_retired_agent_is_not_served_takes_nothing_new_and_can_come_back(sqlite_world, nats):
    deployment = await Deployment.start(sqlite_world)
    operator, ann = deployment.gate.http("operator"), deployment.gate.http("ann")
    agent = feedback.Agent(deployment.preferences)

    async def live(status, **query):
        return (
            await deployment.ledger.http("agent").get(f"{AGENT}/live", params=query)
        ).status_code == status

    async def takes_feedback(status):
        return (await agent.http.post("/v1/feedback", json=feedback.said("Hello."))).status_code == status

    await deployment.register("support")
    (await operator.put(AGENT, json=deployment.project(attempts=7))).raise_for_status()
    (
        await ann.post(f"{AGENT}/emergencies", json={"files": version(0.5), "reason": "Now."})
    ).raise_for_status()
    await agent.send(feedback.said("Please always keep it short."))
    await eventually(lambda: live(200))
    while_live = now().isoformat()

    assert (await ann.post(f"{AGENT}/retire", json={"reason": "No."})).status_code == 403
    for _ in range(2):
        status = (await operator.post(f"{AGENT}/retire", json={"reason": "Replaced."})).json()
    assert (status["retired"], status["open"], status["queued"], status["awaiting"]) == (True, False, [], [])
    await eventually(lambda: live(404))
    assert await live(200, at=while_live)
    [entry] = await deployment.entries(type="agent.retired")
    assert (entry["body"]["actor"]["name"], entry["body"]["reason"]) == ("operator", "Replaced.")

    refused = await ann.post(f"{AGENT}/proposals", json={"files": version(0.8)})
    assert (refused.status_code, "retired" in refused.text) == (409, True)
    assert (await operator.put(AGENT, json=deployment.project(attempts=9))).status_code == 409
    assert (await operator.put(AGENT, json=deployment.project())).status_code == 200
    late = {
        "proposal": "late",
        "campaign": "c",
        "parent": digest(),
        "files": version(0.7),
        "summary": "Late.",
    }
    await deployment.proposer.tell(
        ProposalSubmitted(agent="support", at=now(), started_by=Actor(name="ann"), claim="better", **late)
    )
    judged = await eventually(lambda: deployment.entries(type="proposal.judged", proposal="late"))
    assert judged[0]["body"]["decision"] == "dropped"

    await eventually(lambda: takes_feedback(409))
    publisher = await feedback.connect(nats)
    await feedback.publish(publisher, feedback.said("Always use bullet points.", user="bob"))
    await publisher.close()
    assert await agent.preferences("ann")
    assert (await agent.http.delete(feedback.path("ann"))).status_code == 204  # this drains the stream too
    assert (await agent.preferences("bob"), await agent.parked()) == ([], [])
    assert (await deployment.ledger.http("auditor").get("/v1/exceptions")).json()["exceptions"] == []

    await operator.post(f"{AGENT}/reinstate", json={"reason": "Needed after all."})
    await eventually(lambda: live(200))
    await eventually(lambda: takes_feedback(202))
    assert (await ann.post(f"{AGENT}/proposals", json={"files": version(0.8)})).status_code == 202
