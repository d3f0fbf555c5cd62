"""Create the gate's tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

from terret_runtime.migrations.steps import create_log
from terret_trials.queue.tables import create_v1

revision = "0001"
down_revision = None


def upgrade() -> None:
    create_log()
    create_v1()
    op.create_table(
        "versions",
        Column("agent", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("files", LargeBinary, nullable=False),
    )
    op.create_table(
        "shipped",
        Column("agent", Text, primary_key=True),
        Column("path", Text, primary_key=True),
        Column("sha256", Text, primary_key=True),
    )
    op.create_table(
        "changes",
        Column("agent", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("position", BigInteger, nullable=False),
        Column("state", Text, nullable=False),
        Column("trace", Text),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_index("changes_in_order", "changes", ["agent", "position"])
    op.create_index("changes_by_state", "changes", ["state", "agent", "position"])
    op.create_table(
        "judgements",
        Column("agent", Text, primary_key=True),
        Column("change", Text, primary_key=True),
        Column("started", LargeBinary, nullable=False),
        Column("verdict", LargeBinary),
    )
    op.create_table(
        "results",
        Column("agent", Text, primary_key=True),
        Column("harness", Text, primary_key=True),
        Column("judgement", Integer, primary_key=True, autoincrement=False),
        Column("arm", Text, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "progress",
        Column("agent", Text, primary_key=True),
        Column("change", Text, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "witnessed", Column("log", Text, primary_key=True), Column("memory", LargeBinary, nullable=False)
    )
