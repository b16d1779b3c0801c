"""Adds the columns of release 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("result", sa.Column("leaks", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("memory", sa.Column("id_tag", sa.String(), nullable=False, server_default=""))
