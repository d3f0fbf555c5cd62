"""The tables of suites, runners, harnesses and runs, which the gate and the proposer each have."""

from sqlalchemy import BigInteger, Column, Float, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

documents = Table(
    "trial_documents",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)
"""Suites, runners and harnesses as JSON. Each is named by its digest, so none ever changes."""

runs = Table(
    "trial_runs",
    metadata,
    # Stands for the agent, the suite, the runner and the harness, which would be most of a row.
    Column("series", Text, primary_key=True),
    Column("trial", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

recordings = Table(
    "trial_recordings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("used_at", Float, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("trial_recordings_by_use", "used_at"),
)
"""The model replies of runs. `used_at` is in Unix time. No verdict needs one, so any may be deleted."""


def create_v1() -> None:
    """Create the tables, in a service's migration. It is frozen: a later change is a new function."""
    from alembic import op

    op.create_table(
        "trial_documents",
        Column("kind", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "trial_runs",
        Column("series", Text, primary_key=True),
        Column("trial", BigInteger, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )


def create_recordings() -> None:
    """Create the table of recordings, in a service's migration."""
    from alembic import op

    op.create_table(
        "trial_recordings",
        Column("name", Text, primary_key=True),
        Column("agent", Text, nullable=False),
        Column("used_at", Float, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_index("trial_recordings_by_use", "trial_recordings", ["used_at"])
