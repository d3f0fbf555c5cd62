"""The service's own tables.

None holds a user's id: `who` is its keyed hash. A user's words are in `feedback` and `users` alone,
and their vectors in `embeddings`.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
RowId = BigInteger().with_variant(Integer, "sqlite")  # only this spelling makes it SQLite's own row id

# Expiry and erasure leave a row's `id` and `key`, so that its event never counts again.
feedback = Table(
    "feedback",
    metadata,
    Column("id", RowId, primary_key=True, autoincrement=False),
    Column("key", LargeBinary, nullable=False),
    Column("who", Text),
    Column("received", Float),
    Column("at", Float),
    Column("type", Text),
    Column("reading", Text),  # what it was taken for, and null until it is applied
    Column("data", LargeBinary),
    Index("feedback_by_key", "key", unique=True),
    Index("feedback_by_who", "who"),
    Index(
        "feedback_unread",
        "id",
        sqlite_where=text("reading IS NULL"),
        postgresql_where=text("reading IS NULL"),
    ),
)

# What is kept beside a user's events. `words` is a MessagePack map from a preference's id to their words.
# After erasure only `who` and `erased_at` are left: the tombstone.
users = Table(
    "users",
    metadata,
    Column("who", Text, primary_key=True),
    Column("agent", Text),
    Column("pseudonym", Text),  # random, so that erasure leaves nothing to link the ledger's entries to
    Column("words", LargeBinary),
    Column("erased_at", Float),
)

# The vectors of each user's words. `model` is null from a change of the words until they are embedded again.
embeddings = Table(
    "embeddings",
    metadata,
    Column("who", Text, primary_key=True),
    Column("model", Text),
    Column("vectors", LargeBinary),
    Index("embeddings_by_model", "model"),
)

# A projection: the counts on the operator's page.
counts = Table(
    "counts",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("total", Integer, nullable=False),
)

# A projection: how many users hold each preference. An empty task stands for every task.
holders = Table(
    "holders",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("aspect", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("users", Integer, nullable=False),
)

# Outcomes that wait until enough users have had their kind of task.
outcomes = Table(
    "outcomes",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("who", Text, primary_key=True),
    Column("tasks", Integer, nullable=False),
    Column("score", Float, nullable=False),
    Column("cost_usd", Float, nullable=False),
)

# The canary that each agent runs, as the gate has announced it.
canaries = Table(
    "canaries",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("change", Text, nullable=False),
    Column("baseline", Text, nullable=False),
    Column("candidate", Text, nullable=False),
)

# The users who have given a score to a running canary.
scored = Table(
    "scored", metadata, Column("agent", Text, primary_key=True), Column("who", Text, primary_key=True)
)

# Habits with skills are rows and not events, so that they can be deleted. A rebuild leaves them alone.
skill_offers = Table(
    "skill_offers",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    # False while the skills are only those that feedback has named.
    Column("declared", Boolean, nullable=False),
)

skill_habits = Table(
    "skill_habits",
    metadata,
    Column("who", Text, primary_key=True),
    Column("domain", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

skill_crowds = Table(
    "skill_crowds",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("domain", Text, primary_key=True),
    Column("state", LargeBinary, nullable=False),
)
