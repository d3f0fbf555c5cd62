"""Add the table through which workers share a cap on model calls."""

from terret_trials.queue.tables import create_spending

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    create_spending()
