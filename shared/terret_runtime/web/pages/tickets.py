"""Short texts that a service signs for itself: sessions, and the links that begin them."""

import hmac
import time
from collections.abc import Iterable
from hashlib import sha256

from itsdangerous import BadData, Signer, URLSafeSerializer

SESSION = "session"
SESSION_S = 8 * 3600


def pack_link(tickets: Iterable[str]) -> str:
    """Several services' tickets as one text. It ends in a checksum, as no service can check another's."""
    text = ",".join(tickets)
    return f"{text},{_checksum(text)}"


def unpack_link(link: str) -> list[str] | None:
    """The tickets of `pack_link`, or None if the text was cut or mistyped."""
    text, _, checksum = link.rpartition(",")
    return text.split(",") if checksum == _checksum(text) else None


def _checksum(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:8]


class Tickets:
    """Issues and checks signed tickets. A ticket is worth nothing at another service, or at any API."""

    def __init__(self, secret: str) -> None:
        self._key = hmac.digest(secret.encode(), b"pages", "sha256")

    def issue(self, purpose: str, subject: str, seconds: float) -> str:
        """A ticket that is safe in a URL and a cookie. Whoever holds it can read its subject."""
        expires_at = int(time.time() + seconds)
        return self._serializer(purpose).dumps([expires_at, subject])

    def subject(self, purpose: str, ticket: str) -> str | None:
        """The ticket's subject, if it is ours, for this purpose, and still in time."""
        try:
            expires_at, subject = self._serializer(purpose).loads(ticket.encode(errors="replace"))
        except BadData:
            return None
        return str(subject) if time.time() < expires_at else None

    def sign(self, purpose: str, text: str) -> str:
        """A secret of 43 characters that any replica can derive from the text."""
        return self._serializer(purpose).make_signer().get_signature(text).decode()

    def verify(self, purpose: str, text: str, signature: str) -> bool:
        """Whether `sign` gave this signature."""
        signer: Signer = self._serializer(purpose).make_signer()
        return signer.verify_signature(text, signature.encode(errors="replace"))

    def _serializer(self, purpose: str) -> URLSafeSerializer:
        return URLSafeSerializer(self._key, salt=purpose, signer_kwargs={"digest_method": sha256})
