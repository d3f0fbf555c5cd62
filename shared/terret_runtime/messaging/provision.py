"""Sets up the streams and consumers of the topology. It can run again and again."""

from collections.abc import Iterator
from pathlib import Path

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, RetentionPolicy, StreamConfig
from nats.js.errors import NotFoundError

from terret_runtime.messaging.accounts import provisioner
from terret_runtime.messaging.bus import connect
from terret_runtime.messaging.topology import FEEDBACK, FEEDS, JOBS

FEED_AGE_S = 24 * 3600
"""JetStream only delivers events. What has aged out of a feed is sent again from the owner's log."""
JOB_ACK_WAIT_S = 10
"""How soon a dead worker's job goes to another. A live worker keeps its job with `in_progress`."""


async def provision(service: str, url: str, password: str, replicas: int = 1, ca: Path | None = None) -> None:
    async with connect(url, provisioner(service), password, ca) as nats:
        for stream, consumer in _wanted(service):
            await _ensure(nats.jetstream(), stream.evolve(num_replicas=replicas), consumer)


def _wanted(service: str) -> Iterator[tuple[StreamConfig, ConsumerConfig]]:
    def in_order(name: str) -> ConsumerConfig:
        return ConsumerConfig(
            durable_name=name, ack_policy=AckPolicy.ALL, ack_wait=10, max_ack_pending=20_000
        )

    for feed in FEEDS:
        if feed.owner == service:
            yield (
                StreamConfig(name=feed.stream, subjects=feed.subjects, max_age=FEED_AGE_S),
                in_order(feed.reader),
            )
    if jobs := JOBS.get(service):
        yield (
            StreamConfig(name=jobs.stream, subjects=[jobs.subject], retention=RetentionPolicy.WORK_QUEUE),
            ConsumerConfig(
                durable_name=service,
                ack_policy=AckPolicy.EXPLICIT,
                ack_wait=JOB_ACK_WAIT_S,
                max_ack_pending=20_000,
            ),
        )
    if service == FEEDBACK.owner:
        yield StreamConfig(name=FEEDBACK.stream, subjects=[FEEDBACK.subject]), in_order(service)


async def _ensure(jetstream: JetStreamContext, stream: StreamConfig, consumer: ConsumerConfig) -> None:
    try:
        await jetstream.update_stream(stream)
    except NotFoundError:
        await jetstream.add_stream(stream)
    await jetstream.add_consumer(str(stream.name), consumer)
