"""Adds the columns of release 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("result", sa.Column("leaks", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("memory", sa.Column("id_tag", sa.String(), nullable=False, server_default=""))
    op.add_column("memory", sa.Column("stored_items", sa.Integer(), nullable=True))
    op.add_column("run", sa.Column("unsettled_usd", sa.Float(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("discounted_tokens", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("saved_usd", sa.Float(), nullable=True))
    op.execute("UPDATE usage SET saved_usd = 0 WHERE cached_calls = 0")  # The others' is unknown.
    op.create_table(
        "audit",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Float(), nullable=False),
    )
