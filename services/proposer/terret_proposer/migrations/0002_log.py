"""Adds the runtime's tables for snapshots, progress and state."""

from terret_runtime.migrations.steps import extend_log

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    extend_log()
