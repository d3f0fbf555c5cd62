"""Add the table that holds recordings of runs' model replies."""

from terret_trials.queue.tables import create_recordings

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    create_recordings()
