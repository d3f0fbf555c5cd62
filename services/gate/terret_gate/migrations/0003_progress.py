"""Drop the gate's own table of progress, which the runtime's replaces. It held only passing reports."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_table("progress")
