"""Replicas, the runs that each holds, the changes that they pass on, and a count of waiting approvals."""

import json
from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "v0002"
down_revision = "v0001"


def upgrade() -> None:
    op.create_table(
        "crewline_replicas",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("beat", sa.BigInteger, nullable=False),
        sa.Column("lease_seconds", sa.Double, nullable=False),
    )
    op.create_table(
        "crewline_letters",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column(
            "sender", sa.Text, sa.ForeignKey("crewline_replicas.id", ondelete="CASCADE"), nullable=False
        ),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("recipient", "run_id", "caller")),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("answer", sa.Text),
    )
    # Alembic would copy the whole table to add a foreign key on SQLite, which needs no copy for a new column.
    op.execute("ALTER TABLE crewline_runs ADD COLUMN replica TEXT REFERENCES crewline_replicas (id)")
    held = sa.text("replica IS NOT NULL")
    op.create_index(
        "crewline_runs_by_replica", "crewline_runs", ["replica"], postgresql_where=held, sqlite_where=held
    )
    op.add_column("crewline_runs", sa.Column("approvals", sa.Integer, nullable=False, server_default="0"))
    _count_approvals(op.get_bind())


def _count_approvals(connection: sa.Connection) -> None:
    open_steps = sa.text(
        "SELECT run_id, s.body FROM crewline_steps s JOIN crewline_runs r ON r.id = run_id WHERE ended_at IS NULL"
    )
    counts = Counter(run for run, body in connection.execute(open_steps) if json.loads(body).get("question"))
    update = sa.text("UPDATE crewline_runs SET approvals = :count WHERE id = :id")
    for run_id, count in counts.items():
        connection.execute(update, {"id": run_id, "count": count})
