"""Add the table of when each version and each series of dev runs was last used."""

from alembic import op
from sqlalchemy import Column, Float, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "last_uses",
        Column("kind", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("used_at", Float, nullable=False),
    )
