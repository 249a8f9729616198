"""Formats of runs and replicas, wake-ups, payloads, request ids, and a session's earlier contexts as differences."""

import sqlalchemy as sa
from alembic import op

revision = "v0003"
down_revision = "v0002"

# A replica of format 2 knows nothing of formats, so the database itself keeps it from claiming a newer run.
_GUARD_FORMAT = """
CREATE FUNCTION crewline_guard_format() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.format > (SELECT format FROM crewline_replicas WHERE id = NEW.replica) THEN
        RAISE EXCEPTION 'a newer Crewline has written this run';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER crewline_guard_format BEFORE UPDATE OF replica ON crewline_runs
FOR EACH ROW WHEN (NEW.replica IS NOT NULL) EXECUTE FUNCTION crewline_guard_format()
"""


def upgrade() -> None:
    op.create_table(
        "crewline_context_deltas",
        sa.Column("session_id", sa.Text, sa.ForeignKey("crewline_sessions.id"), primary_key=True),
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.add_column("crewline_replicas", sa.Column("format", sa.Integer, nullable=False, server_default="2"))
    op.add_column("crewline_runs", sa.Column("format", sa.Integer, nullable=False, server_default="2"))
    op.add_column("crewline_runs", sa.Column("wake_up", sa.Text))
    for table, key, value in (("payloads", "key", "body"), ("requests", "request_id", "digest")):
        op.create_table(
            f"crewline_{table}",
            sa.Column(
                "run_id", sa.Text, sa.ForeignKey("crewline_runs.id", ondelete="CASCADE"), primary_key=True
            ),
            sa.Column(key, sa.Text, primary_key=True),
            sa.Column(value, sa.Text, nullable=False),
        )
    _add_waits()
    if op.get_bind().dialect.name == "postgresql":
        op.execute(_GUARD_FORMAT)
    op.create_table(
        "crewline_session_requests",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("outcome", sa.Text),
    )
    op.create_index("crewline_session_requests_by_time", "crewline_session_requests", ["time"])
    _add_rates()


def _add_rates() -> None:
    op.create_table(
        "crewline_turns",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_index("crewline_turns_by_holder", "crewline_turns", ["key", "holder"])
    op.create_index("crewline_turns_by_expiry", "crewline_turns", ["expires_at"])


def _add_waits() -> None:
    def run_id() -> sa.Column[str]:
        return sa.Column(
            "run_id", sa.Text, sa.ForeignKey("crewline_runs.id", ondelete="CASCADE"), primary_key=True
        )

    to_wake = sa.text("wake_up IS NOT NULL")
    op.create_index(
        "crewline_runs_to_wake", "crewline_runs", ["wake_up"], postgresql_where=to_wake, sqlite_where=to_wake
    )
    op.create_table(
        "crewline_signals",
        run_id(),
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "crewline_places",
        run_id(),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("arrived_at", sa.Double, nullable=False),
        sa.Column("start_at", sa.Double),
        sa.Column("told", sa.Boolean, nullable=False),
    )
    op.create_index("crewline_places_in_line", "crewline_places", ["key", "start_at", "rank", "arrived_at"])
    op.create_index("crewline_places_untold", "crewline_places", ["key", "told", "start_at"])
