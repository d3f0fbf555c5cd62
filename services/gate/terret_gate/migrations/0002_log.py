"""Add the runtime's tables for snapshots, progress and the service's own state."""

from terret_runtime.migrations.steps import extend_log

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    extend_log()
