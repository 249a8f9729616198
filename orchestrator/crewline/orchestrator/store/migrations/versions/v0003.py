"""Formats, wake-ups, payloads, request ids, contexts as differences, indexes of runs, shared limits and schedules."""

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

# Nor does it keep the indexes of runs, so the database marks each run that it changes, for a newer replica to index.
_MARK_NOT_INDEXED = """
CREATE FUNCTION crewline_mark_not_indexed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.workflow_key = NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER crewline_mark_not_indexed BEFORE UPDATE OF body ON crewline_runs
FOR EACH ROW WHEN (NEW.format < 3) EXECUTE FUNCTION crewline_mark_not_indexed()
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
            _run_id(),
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
    _add_indexes_of_runs()
    _add_rates()
    _add_slots_and_schedules()


def _run_id() -> sa.Column[str]:
    return sa.Column(
        "run_id", sa.Text, sa.ForeignKey("crewline_runs.id", ondelete="CASCADE"), primary_key=True
    )


def _add_indexes_of_runs() -> None:
    """`store/indexing.py` fills them for the runs that are already stored, before the orchestrator serves."""
    op.add_column("crewline_runs", sa.Column("workflow_key", sa.Text))
    op.add_column("crewline_runs", sa.Column("parent_run_id", sa.Text))
    op.add_column("crewline_runs", sa.Column("owed_undos", sa.Integer, nullable=False, server_default="0"))
    op.create_index("crewline_runs_by_workflow", "crewline_runs", ["workflow_key", "started_at", "id"])
    for name, columns in {"parent": ["parent_run_id", "started_at", "id"], "end": ["ended_at"]}.items():
        is_set = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(
            f"crewline_runs_by_{name}", "crewline_runs", columns, postgresql_where=is_set, sqlite_where=is_set
        )
    op.create_index("crewline_requests_by_id", "crewline_requests", ["request_id"])
    op.create_table(
        "crewline_tags",
        _run_id(),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Column("started_at", sa.Double, nullable=False),
    )
    op.create_index("crewline_tags_by_tag", "crewline_tags", ["tag", "started_at", "run_id"])
    op.create_table(
        "crewline_open_waits",
        _run_id(),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("since", sa.Double, nullable=False),
    )
    op.create_index("crewline_open_waits_by_age", "crewline_open_waits", ["since", "run_id", "position"])
    if op.get_bind().dialect.name == "postgresql":
        op.execute(_MARK_NOT_INDEXED)


def _add_slots_and_schedules() -> None:
    op.create_table(
        "crewline_slots",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column(
            "replica", sa.Text, sa.ForeignKey("crewline_replicas.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "crewline_schedules",
        sa.Column("workflow", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("cron", "timezone", "error")),
        sa.Column("due_at", sa.Double),
        sa.Column("tick", sa.Text),
    )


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
    to_wake = sa.text("wake_up IS NOT NULL")
    op.create_index(
        "crewline_runs_to_wake", "crewline_runs", ["wake_up"], postgresql_where=to_wake, sqlite_where=to_wake
    )
    op.create_table(
        "crewline_signals",
        _run_id(),
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "crewline_places",
        _run_id(),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("arrived_at", sa.Double, nullable=False),
        sa.Column("start_at", sa.Double),
        sa.Column("told", sa.Boolean, nullable=False),
    )
    op.create_index("crewline_places_in_line", "crewline_places", ["key", "start_at", "rank", "arrived_at"])
    op.create_index("crewline_places_untold", "crewline_places", ["key", "told", "start_at"])
