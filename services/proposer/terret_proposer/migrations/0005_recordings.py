"""Add the table that holds recordings of runs' model replies."""

from terret_trials.queue.tables import create_recordings

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    create_recordings()
