"""Short texts that a service signs for itself: sessions, and the links that begin them."""

import hmac
import time
from base64 import urlsafe_b64encode

SESSION, SESSION_S = "session", 8 * 3600


class Tickets:
    """Each service has its own secret, so a ticket is worth nothing at another, and nothing at any API."""

    def __init__(self, secret: str) -> None:
        self._key = hmac.digest(secret.encode(), b"pages", "sha256")

    def issue(self, purpose: str, subject: str, seconds: float) -> str:
        """`subject` must be safe in a URL and a cookie. Whoever holds the ticket can read it."""
        text = f"{int(time.time() + seconds):x}.{subject}"
        return f"{text}.{self.sign(purpose, text)}"

    def subject(self, purpose: str, ticket: str) -> str | None:
        """None unless the ticket is ours, for this purpose, and still in time."""
        text, _, signature = ticket.rpartition(".")
        if not self.verify(purpose, text, signature):
            return None
        expiry, _, subject = text.partition(".")
        return subject if time.time() < int(expiry, 16) else None

    def sign(self, purpose: str, text: str) -> str:
        mac = hmac.digest(self._key, f"{purpose}\0{text}".encode(errors="replace"), "sha256")
        return urlsafe_b64encode(mac[:18]).decode()

    def verify(self, purpose: str, text: str, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, text).encode(), signature.encode(errors="replace"))
