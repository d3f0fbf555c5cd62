"""Vectors of users' words, and counts for the operator. The service fills both from what is stored."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Add the tables, and drop the numbers of holders, which counted inferences too."""
    op.create_table(
        "embeddings",
        sa.Column("who", sa.Text, primary_key=True),
        sa.Column("model", sa.Text),
        sa.Column("vectors", sa.LargeBinary),
    )
    op.create_index("embeddings_by_model", "embeddings", ["model"])
    op.create_table(
        "counts",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("total", sa.Integer, nullable=False),
    )
    op.execute("INSERT INTO embeddings (who) SELECT who FROM users WHERE words IS NOT NULL")
    op.execute("DELETE FROM holders")
    op.execute("INSERT INTO positions (name, sequence) SELECT 'recount due', 1 FROM users LIMIT 1")
