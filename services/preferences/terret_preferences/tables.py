"""No table holds a user's id. `who` is its keyed hash, and words are in `feedback` and `users` alone."""

from sqlalchemy import BigInteger, Column, Float, Index, Integer, LargeBinary, MetaData, Table, Text, text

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
    Column("reading", Text),  # null while it waits for the model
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

# One row is all that `context` reads. `version` and `profile` are a projection of the user's events.
# After erasure only `who` and `erased_at` are left: the tombstone.
users = Table(
    "users",
    metadata,
    Column("who", Text, primary_key=True),
    Column("agent", Text),
    Column("pseudonym", Text),
    Column("version", Integer, nullable=False),
    Column("profile", LargeBinary),
    Column("words", LargeBinary),
    Column("erased_at", Float),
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
