"""Add the table through which workers share a cap on model calls."""

from terret_trials.queue.tables import create_spending

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    create_spending()
