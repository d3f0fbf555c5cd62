"""The tables that the runtime has gained."""

from terret_runtime.migrations.steps import extend_log

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Extend the log."""
    extend_log()
