"""Feedback on its way. An event keeps its id, so sending it again after an outage counts it once."""

import logging
import os
import threading
from collections import deque
from itertools import islice

from terret.client.background import BackgroundLoop
from terret.client.connection import Connection
from terret.errors import Invalid, NotFound
from terret.feedback import BATCH_CONTENT_TYPE

logger = logging.getLogger("terret.client")
MAX_WAITING_BYTES = 64 * 2**20
BATCH_EVENTS = 500
BATCH_BYTES = 2**19
RETRY_S = 0.5


class Outbox:
    """A queue of encoded events, which a thread sends in batches."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.sending = BackgroundLoop(self._send_all, RETRY_S)
        self._reset()

    def add(self, event: bytes) -> bool:
        """Queue an event, unless the queue is full. Say whether it was queued."""
        if self._process != os.getpid():  # what waited at the fork is the parent's to send
            self._reset()
        with self._changed:
            if self._waiting_bytes + len(event) > MAX_WAITING_BYTES:
                return False
            self._waiting.append(event)
            self._waiting_bytes += len(event)
        self.sending.wake()
        return True

    def flush(self, timeout_s: float) -> bool:
        """Wait until the queue is empty, and say whether it is."""
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._waiting or self._process != os.getpid(), timeout_s
            )

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._waiting: deque[bytes] = deque()
        self._waiting_bytes = 0

    def _send_all(self) -> None:
        while batch := self._next_batch():
            self._send(batch)
            with self._changed:
                for event in batch:
                    self._waiting.popleft()
                    self._waiting_bytes -= len(event)
                self._changed.notify_all()

    def _next_batch(self) -> list[bytes]:
        batch: list[bytes] = []
        size = 0
        with self._changed:
            for event in islice(self._waiting, BATCH_EVENTS):
                size += len(event)
                if size > BATCH_BYTES and batch:
                    break
                batch.append(event)
        return batch

    def _send(self, batch: list[bytes]) -> None:
        headers = {"Content-Type": BATCH_CONTENT_TYPE}
        body = b"[" + b",".join(batch) + b"]"
        try:
            self._connection.request("POST", "/preferences/v1/feedback", headers, content=body, timeout=30)
        except NotFound:
            raise  # a wrong URL or a proxy, not a bad event
        except Invalid as error:
            logger.error("Some feedback was refused, and the rest taken: %s", error)
