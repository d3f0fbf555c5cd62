"""What the preferences service answers. A newer service may add fields."""

from terret.api.preferences import Reply


class Choice(Reply):
    skill: str | None
    domain: str | None
    reason: str | None
    explanation: str = ""
    receipt: str | None = None
    """Sent back with the reward, it ties that to this choice."""
