"""Adds the table that counts runs which were cut off."""

from alembic import op
from sqlalchemy import Boolean, Column, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "batches",
        Column("campaign", Text, primary_key=True),
        Column("first_run", Text, primary_key=True),
        Column("cut_off", Integer, nullable=False),
        Column("finished", Boolean, nullable=False),
    )
