"""Tells people when a change awaits review or is rolled back, in the Standard Webhooks format."""

import hashlib
import hmac
import logging
from base64 import b64encode
from datetime import timedelta
from functools import partial

import httpx
import msgspec

from terret.errors import Unavailable
from terret.model import now
from terret_gate.domain import NOTICES_STREAM
from terret_gate.domain.events import NoticeRaised
from terret_runtime.eventlog.log import EventLog
from terret_runtime.eventlog.positions import advance, position

logger = logging.getLogger("terret.gate")
TOO_OLD = timedelta(days=1)
RETRIED_STATUSES = (401, 403, 404, 408, 429)
"""Besides a server's own errors, the answers that say nothing against the notice itself."""


async def deliver_notices(log: EventLog, url: str, key: bytes) -> None:
    """Send each notice at least once, in order."""
    async with log.database.read() as sql:
        sent = await position(sql, NOTICES_STREAM)
    async with httpx.AsyncClient(timeout=10) as client:
        while records := await log.changed.until(partial(log.read, NOTICES_STREAM, sent)):
            for record in records:
                notice = record.event
                if isinstance(notice, NoticeRaised) and now() - notice.at < TOO_OLD:
                    await _send(client, url, key, notice)
                sent += 1
                async with log.database.write(alone=False) as sql:
                    await advance(sql, NOTICES_STREAM, sent)


async def _send(client: httpx.AsyncClient, url: str, key: bytes, notice: NoticeRaised) -> None:
    data = notice.model_dump(mode="json", exclude={"topic", "at"})
    body = msgspec.json.encode({"type": notice.topic, "timestamp": notice.at, "data": data})
    name = f"msg_{hashlib.sha256(body).hexdigest()[:32]}"
    timestamp = str(int(now().timestamp()))
    signature = hmac.digest(key, f"{name}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    # The address stays out of every message, since it often holds a secret.
    try:
        response = await client.post(url, content=body, headers=headers)
    except httpx.HTTPError as error:
        raise Unavailable(f"The webhook cannot be reached: {type(error).__name__}.") from None
    if response.is_server_error or response.status_code in RETRIED_STATUSES:
        raise Unavailable(f"The webhook answered {response.status_code}.")
    if not response.is_success:
        logger.error("The webhook refused the notice %s with %d.", name, response.status_code)
