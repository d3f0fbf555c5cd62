"""What is kept of a sign-in."""

import time

from terret.model import Model

REFRESH_BEFORE_S = 30


class Login(Model):
    """A token, and what it takes to get the next one."""

    client_id: str
    audience: str
    token_endpoint: str
    revocation_endpoint: str | None = None
    token: str = ""
    expires_at: float = 0
    refresh_token: str | None = None

    @property
    def is_fresh(self) -> bool:
        """Whether the token will outlast a request."""
        return time.time() < self.expires_at - REFRESH_BEFORE_S
