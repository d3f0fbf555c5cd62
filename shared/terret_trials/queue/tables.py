"""The tables of suites, runners, harnesses and runs, which the gate and the proposer each have."""

from sqlalchemy import BigInteger, Boolean, Column, Float, Index, Integer, LargeBinary, MetaData, Table, Text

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

spending = Table(
    "trial_spending",
    metadata,
    Column("account", Text, primary_key=True),
    Column("holder", Text, primary_key=True),
    Column("paid_usd", Float, nullable=False, default=0),
    Column("owed_usd", Float, nullable=False, default=0),
    Column("leased_usd", Float, nullable=False, default=0),
    Column("seen_at", Float, nullable=False, default=0),
    Column("closed", Boolean, nullable=False, default=False),
)
"""For each process under a cap: what it has paid, that plus its calls' ceilings, and what it may spend."""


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


def create_spending() -> None:
    """Create the table of spending, in a service's migration. It is frozen too."""
    from alembic import op

    op.create_table(
        "trial_spending",
        Column("account", Text, primary_key=True),
        Column("holder", Text, primary_key=True),
        Column("paid_usd", Float, nullable=False),
        Column("owed_usd", Float, nullable=False),
        Column("leased_usd", Float, nullable=False),
        Column("seen_at", Float, nullable=False),
        Column("closed", Boolean, nullable=False),
    )
