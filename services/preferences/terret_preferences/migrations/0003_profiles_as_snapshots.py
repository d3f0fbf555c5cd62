"""Profiles become the log's snapshots. Each is made from its user's events when it is first needed."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Drop the stored profiles, which the events hold whole."""
    op.drop_column("users", "profile")
    op.drop_column("users", "version")
