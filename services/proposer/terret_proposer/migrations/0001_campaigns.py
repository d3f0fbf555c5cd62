"""Creates the event log, the queue of runs and the index of campaigns."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, Text

from terret_runtime.migrations.steps import create_log
from terret_trials.queue.tables import create_v1

revision = "0001"
down_revision = None


def upgrade() -> None:
    create_log()
    create_v1()
    op.create_table(
        "campaigns",
        Column("id", Text, primary_key=True),
        Column("agent", Text, nullable=False),
        Column("number", Integer, nullable=False),
        Column("running", Boolean, nullable=False),
    )
    op.create_index("campaigns_by_agent", "campaigns", ["agent", "number"], unique=True)
    op.create_index("campaigns_running", "campaigns", ["running"])
    op.create_table(
        "proposals", Column("id", Text, primary_key=True), Column("campaign", Text, nullable=False)
    )
    op.create_table(
        "progress", Column("campaign", Text, primary_key=True), Column("body", Text, nullable=False)
    )
