"""The proposer's own tables."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, MetaData, Table, Text

metadata = MetaData()

campaigns = Table(
    "campaigns",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("running", Boolean, nullable=False),
    Index("campaigns_by_agent", "agent", "number", unique=True),
    Index("campaigns_running", "running"),
)
"""Each agent's campaigns, by their number."""

proposals = Table(
    "proposals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("campaign", Text, nullable=False),
)
"""The proposals that went to the gate, whose answer names no campaign."""

batches = Table(
    "batches",
    metadata,
    Column("campaign", Text, primary_key=True),
    Column("first_run", Text, primary_key=True),
    Column("cut_off", Integer, nullable=False),
    Column("finished", Boolean, nullable=False),
)
"""Each batch of dev runs that a campaign has begun, with how many of its runs never reported."""

last_uses = Table(
    "last_uses",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("used_at", Float, nullable=False),
)
"""When a campaign last used each harness and each series of dev runs, in Unix time."""
