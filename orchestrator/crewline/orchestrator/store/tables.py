"""Crewline's own tables. DBOS keeps its own beside them."""

from typing import Any

import sqlalchemy as sa

# The number of the newest migration, and the format in which runs are written.
FORMAT = 3

# In `runs.wake_up`: an actor had attempts, jobs or timers open when it last wrote the run.
WORKING = "working"

# In `open_waits.position`: the run waits, and no one step of it.
WHOLE_RUN = -1

metadata = sa.MetaData()

# The orchestrators that share a PostgreSQL database. Deleting a row fences its replica for good.
replicas = sa.Table(
    "crewline_replicas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beat", sa.BigInteger, nullable=False),
    sa.Column("lease_seconds", sa.Double, nullable=False),
    # The newest format that it can read. The version that wrote format 2 does not fill this in.
    sa.Column("format", sa.Integer, nullable=False, server_default="2"),
)

# Commands on their way from the replica that was asked to the one that holds the run.
mailbox = sa.Table(
    "crewline_letters",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("sender", sa.Text, sa.ForeignKey(replicas.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("recipient", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("answer", sa.Text),
)


def _where_set(column: str) -> dict[str, Any]:
    """Options for an index that leaves out the rows in which this column is NULL, and so costs them nothing."""
    return dict.fromkeys(("postgresql_where", "sqlite_where"), sa.text(f"{column} IS NOT NULL"))


runs = sa.Table(
    "crewline_runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("request_id", sa.Text, nullable=False, unique=True),
    sa.Column("session_id", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("replica", sa.Text, sa.ForeignKey(replicas.c.id)),
    sa.Column("approvals", sa.Integer, nullable=False, server_default="0"),
    # The format of its records. A replica leaves a run of a newer format alone.
    sa.Column("format", sa.Integer, nullable=False, server_default="2"),
    # The id of the DBOS workflow that will wake it, or WORKING, or NULL.
    sa.Column("wake_up", sa.Text),
    # A digest of its workflow's name. It is NULL from when an earlier version writes the run until it is indexed.
    sa.Column("workflow_key", sa.Text),
    sa.Column("parent_run_id", sa.Text),
    sa.Column("owed_undos", sa.Integer, nullable=False, server_default="0"),
    sa.Index("crewline_runs_by_replica", "replica", **_where_set("replica")),
    sa.Index("crewline_runs_to_wake", "wake_up", **_where_set("wake_up")),
    sa.Index("crewline_runs_by_workflow", "workflow_key", "started_at", "id"),
    sa.Index("crewline_runs_by_parent", "parent_run_id", "started_at", "id", **_where_set("parent_run_id")),
    sa.Index("crewline_runs_by_end", "ended_at", **_where_set("ended_at")),
    sa.Index("crewline_runs_by_start", "started_at", "id"),
    sa.Index("crewline_runs_by_state", "state", "started_at", "id"),
    sa.Index("crewline_runs_by_session", "session_id", "started_at", "id"),
)


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", sa.Text, sa.ForeignKey(runs.c.id, ondelete="CASCADE"), primary_key=True)


# A run's plan, result and summary can be large and seldom change, so they stay out of the row written at every step.
documents = sa.Table(
    "crewline_documents",
    metadata,
    _run_id(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

steps = sa.Table(
    "crewline_steps",
    metadata,
    _run_id(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("body", sa.Text, nullable=False),
)

# The large values of a run's steps, by their SHA-256.
payloads = sa.Table(
    "crewline_payloads",
    metadata,
    _run_id(),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# The commands that have been applied to a run, so that one which is sent again applies once. The marks of
# `notified.py` are here too.
requests = sa.Table(
    "crewline_requests",
    metadata,
    _run_id(),
    sa.Column("request_id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Index("crewline_requests_by_id", "request_id"),
)

# A digest of each label of a run, and of the schedule that started it.
tags = sa.Table(
    "crewline_tags",
    metadata,
    _run_id(),
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Index("crewline_tags_by_tag", "tag", "started_at", "run_id"),
)

# What waits for a person: the step at this position, or the WHOLE_RUN.
open_waits = sa.Table(
    "crewline_open_waits",
    metadata,
    _run_id(),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("since", sa.Double, nullable=False),
    sa.Index("crewline_open_waits_by_age", "since", "run_id", "position"),
)

# The signals that no step has read yet.
signals = sa.Table(
    "crewline_signals",
    metadata,
    _run_id(),
    sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("value", sa.Text, nullable=False),
)

# The runs that have a place under a `limit`, which gives them a `start_at`, and those that are in line for one.
places = sa.Table(
    "crewline_places",
    metadata,
    _run_id(),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("rank", sa.Integer, nullable=False),
    sa.Column("arrived_at", sa.Double, nullable=False),
    sa.Column("start_at", sa.Double),
    sa.Column("told", sa.Boolean, nullable=False),
    sa.Index("crewline_places_in_line", "key", "start_at", "rank", "arrived_at"),
    sa.Index("crewline_places_untold", "key", "told", "start_at"),
)

events = sa.Table(
    "crewline_events",
    metadata,
    _run_id(),
    sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("step_id", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("data", sa.Text, nullable=False),
)

# The snapshots that each run has ever referred to, which pruning must keep.
run_snapshots = sa.Table(
    "crewline_run_snapshots", metadata, _run_id(), sa.Column("snapshot", sa.Text, primary_key=True)
)

# File contents and snapshot listings, by SHA-256. A blob is `whole` once all its chunks are there.
blobs = sa.Table(
    "crewline_blobs",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("whole", sa.Boolean, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False),
)

chunks = sa.Table(
    "crewline_chunks",
    metadata,
    sa.Column("sha256", sa.Text, sa.ForeignKey(blobs.c.sha256, ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

sessions = sa.Table(
    "crewline_sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# Each version of a context is in one of these two tables: whole, or as a delta against another version.
contexts = sa.Table(
    "crewline_contexts",
    metadata,
    sa.Column("session_id", sa.Text, sa.ForeignKey(sessions.c.id), primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

context_deltas = sa.Table(
    "crewline_context_deltas",
    metadata,
    sa.Column("session_id", sa.Text, sa.ForeignKey(sessions.c.id), primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("base", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

# The last day's changes to sessions, by request id. A row outlasts its session, so that a deletion can be repeated.
session_requests = sa.Table(
    "crewline_session_requests",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("outcome", sa.Text),
    sa.Index("crewline_session_requests_by_time", "time"),
)

# The recent and the reserved starts under each rate, numbered in the order of their times.
turns = sa.Table(
    "crewline_turns",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Index("crewline_turns_by_holder", "key", "holder"),
    sa.Index("crewline_turns_by_expiry", "expires_at"),
)

# Each replica's share of an agent's `concurrency`, which goes when the replica does.
slots = sa.Table(
    "crewline_slots",
    metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("replica", sa.Text, sa.ForeignKey(replicas.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# Where each workflow's schedule stands. What it starts is read from the workflow's file at each tick.
schedules = sa.Table(
    "crewline_schedules",
    metadata,
    sa.Column("workflow", sa.Text, primary_key=True),
    sa.Column("cron", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    # The time of its next tick, and the id of the DBOS workflow for it. Both are NULL while it is paused.
    sa.Column("due_at", sa.Double),
    sa.Column("tick", sa.Text),
    sa.Column("error", sa.Text, nullable=False),
)
