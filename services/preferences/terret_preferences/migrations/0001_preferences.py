"""The first release's tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Float, Integer, LargeBinary, Text, text

from terret_runtime.migrations.steps import create_log

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the log, and the tables of feedback, users and skills."""
    create_log()
    _create_skill_tables()
    op.create_table(
        "feedback",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        Column("key", LargeBinary, nullable=False),
        Column("who", Text),
        Column("received", Float),
        Column("at", Float),
        Column("type", Text),
        Column("reading", Text),
        Column("data", LargeBinary),
    )
    unread = text("reading IS NULL")
    op.create_index("feedback_by_key", "feedback", ["key"], unique=True)
    op.create_index("feedback_by_who", "feedback", ["who"])
    op.create_index("feedback_unread", "feedback", ["id"], sqlite_where=unread, postgresql_where=unread)
    op.create_table(
        "users",
        Column("who", Text, primary_key=True),
        Column("agent", Text),
        Column("pseudonym", Text),
        Column("version", Integer, nullable=False),
        Column("profile", LargeBinary),
        Column("words", LargeBinary),
        Column("erased_at", Float),
    )
    op.create_table(
        "holders",
        Column("agent", Text, primary_key=True),
        Column("aspect", Text, primary_key=True),
        Column("task", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("users", Integer, nullable=False),
    )
    op.create_table(
        "outcomes",
        Column("agent", Text, primary_key=True),
        Column("task", Text, primary_key=True),
        Column("who", Text, primary_key=True),
        Column("tasks", Integer, nullable=False),
        Column("score", Float, nullable=False),
        Column("cost_usd", Float, nullable=False),
    )
    op.create_table(
        "canaries",
        Column("agent", Text, primary_key=True),
        Column("change", Text, nullable=False),
        Column("baseline", Text, nullable=False),
        Column("candidate", Text, nullable=False),
    )
    op.create_table("scored", Column("agent", Text, primary_key=True), Column("who", Text, primary_key=True))


def _create_skill_tables() -> None:
    op.create_table(
        "skill_offers",
        Column("agent", Text, primary_key=True),
        Column("digest", LargeBinary, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Column("declared", Boolean, nullable=False),
    )
    op.create_table(
        "skill_habits",
        Column("who", Text, primary_key=True),
        Column("domain", Text, primary_key=True),
        Column("agent", Text, nullable=False),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "skill_crowds",
        Column("agent", Text, primary_key=True),
        Column("domain", Text, primary_key=True),
        Column("state", LargeBinary, nullable=False),
    )
