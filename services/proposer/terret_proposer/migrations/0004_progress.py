"""Moves the campaigns' progress to the table that every service has."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Copy each campaign's progress, and drop its old table."""
    op.execute("INSERT INTO task_progress (key, report) SELECT campaign, body FROM progress")
    op.drop_table("progress")
