"""A session's earlier contexts as differences, and the stored format that each replica can read."""

import sqlalchemy as sa
from alembic import op

revision = "v0003"
down_revision = "v0002"


def upgrade() -> None:
    op.create_table(
        "crewline_context_deltas",
        sa.Column("session_id", sa.Text, sa.ForeignKey("crewline_sessions.id"), primary_key=True),
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.add_column("crewline_replicas", sa.Column("format", sa.Integer, nullable=False, server_default="2"))
