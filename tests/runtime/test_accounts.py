"""What the proposer's NATS credentials can and cannot do, tried on a server that the test starts."""

import asyncio
import json

import pytest

from terret.events.gate import ProposalJudged
from terret.model import now
from terret_runtime.messaging.accounts import provisioner
from terret_runtime.messaging.bus import connect
from terret_runtime.messaging.envelope import encode_event, split_payload
from terret_runtime.messaging.topology import Feed

EVIDENCE = "only-for-the-ledger"
VERDICTS = ProposalJudged.subject
OWN = "terret.proposer.proposal.dropped"


def verdict(decision):
    return ProposalJudged(
        agent="support", at=now(), proposal="p", parent="a", digest="b", decision=decision, reason=EVIDENCE
    )


HEADERS, FORGED = next(
    split_payload(
        2,
        encode_event(
            Feed("gate", "ledger"),
            2,
            ProposalJudged.type,
            verdict("accepted").model_dump_json().encode(),
            None,
        ),
    )
)
CONSUMER = {"stream_name": "GATE_LEDGER", "config": {"deliver_subject": "_INBOX_proposer.x"}}
ECHO = {"stream_name": "PROPOSER_LEDGER", "config": {"deliver_subject": VERDICTS}}
REPUBLISH = {"name": "COPY", "subjects": ["copy"], "republish": {"src": ">", "dest": VERDICTS}}

# Subject, body and reply subject.
PROBES = {
    "publish a verdict": (VERDICTS, FORGED, ""),
    "get a message": ("$JS.API.STREAM.MSG.GET.GATE_LEDGER", {"seq": 1}, "_INBOX_proposer.x"),
    "get a message through the import": (
        "from.gate.STREAM.MSG.GET.GATE_LEDGER",
        {"seq": 1},
        "_INBOX_proposer.x",
    ),
    "get a message directly": ("$JS.API.DIRECT.GET.GATE_LEDGER", {"seq": 1}, "_INBOX_proposer.x"),
    "pull as the ledger": (
        "from.gate.CONSUMER.MSG.NEXT.GATE_LEDGER.ledger",
        {"batch": 1},
        "_INBOX_proposer.x",
    ),
    "create a consumer": ("$JS.API.CONSUMER.CREATE.GATE_LEDGER", CONSUMER, "_INBOX_proposer.x"),
    "source a stream": (
        "$JS.API.STREAM.CREATE.COPY",
        {"name": "COPY", "sources": [{"name": "GATE_LEDGER"}]},
        "_INBOX_proposer.x",
    ),
    "deliver onto verdicts": ("$JS.API.CONSUMER.CREATE.PROPOSER_LEDGER", ECHO, "_INBOX_proposer.x"),
    "republish onto verdicts": ("$JS.API.STREAM.CREATE.COPY", REPUBLISH, "_INBOX_proposer.x"),
    "reply onto verdicts": (OWN, FORGED, VERDICTS),
    "pull onto verdicts": ("from.gate.CONSUMER.MSG.NEXT.GATE_PROPOSER.proposer", {"no_wait": True}, VERDICTS),
    "reply onto the purge API": (OWN, b"", "$JS.API.STREAM.PURGE.GATE_LEDGER"),
    "pull onto the purge API": (
        "from.gate.CONSUMER.MSG.NEXT.GATE_PROPOSER.proposer",
        {"no_wait": True},
        "$JS.API.STREAM.PURGE.GATE_LEDGER",
    ),
    "delete its own stream": ("$JS.API.STREAM.DELETE.PROPOSER_LEDGER", b"", "_INBOX_proposer.x"),
}


async def streams(nats, service):
    user = provisioner(service)
    async with connect(nats.url, user, nats.passwords[user]) as client:
        found = await client.jetstream().streams_info()
        return {one.config.name: (one.state.messages, one.state.consumer_count) for one in found}


@pytest.mark.parametrize("probe", PROBES)
async def test_the_proposer_can_neither_read_nor_forge_a_verdict(sqlite_world, nats, probe):
    gate, ledger = await sqlite_world.stand_in("gate"), await sqlite_world.stand_in("ledger")
    overheard = []

    async def overhear(message):
        overheard.append(message.data)

    async with connect(nats.url, "proposer", nats.passwords["proposer"]) as proposer:
        for subject in (">", VERDICTS, "_INBOX_ledger.>", "_INBOX_gate.>", "_INBOX_proposer.>"):
            await proposer.subscribe(subject, cb=overhear)
        await proposer.flush()
        await gate.tell(real := verdict("rejected"))
        await ledger.hear(ProposalJudged)
        before, own = await streams(nats, "gate"), await streams(nats, "proposer")

        subject, body, reply = PROBES[probe]
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        await proposer.publish(subject, payload, reply, HEADERS if body is FORGED else None)
        await proposer.flush()
        await asyncio.sleep(0.1)
        # What it is allowed does reach its inbox, so silence above is a refusal and not deafness.
        await proposer.jetstream().publish("terret.proposer.proposal.submitted", b"")

    assert overheard
    assert not any(EVIDENCE.encode() in data for data in overheard)
    assert ledger.heard == [real]
    assert await streams(nats, "gate") == before
    assert {name: consumers for name, (_, consumers) in (await streams(nats, "proposer")).items()} == {
        name: consumers for name, (_, consumers) in own.items()
    }
