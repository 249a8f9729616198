"""The limits on what Crewline accepts. A refusal names the limit that was exceeded."""

from dataclasses import dataclass

from crewline.protocol.errors import LimitExceeded

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limit:
    """One limit: its name, its value, and how a refusal words it."""

    name: str
    value: int
    shown: str
    suggested_fix: str = ""

    def exceeded(self, subject: str) -> LimitExceeded:
        return LimitExceeded(
            f"{subject} is over the {self.name} limit of {self.shown}",
            details={"limit": self.name, "maximum": self.value},
            suggested_fix=self.suggested_fix,
        )

    def check(self, amount: int, subject: str) -> None:
        if amount > self.value:
            raise self.exceeded(subject)


_USE_FILES = "Have skills write large data to files in their workspace and pass the paths"
_USE_A_SKILL = "Select less data, or do this work in a skill."

PAYLOAD = Limit("payload", 16 * MIB, "16 MiB", f"{_USE_FILES}.")
RUN_SIZE = Limit("run size", 256 * MIB, "256 MiB", f"{_USE_FILES}, or divide the work between several runs.")
RUN_EVENTS = Limit("event size", 1024 * MIB, "1 GiB a run", "Send fewer or smaller partial results.")
RUN_LOGS = Limit("log size", 64 * MIB, "64 MiB")
GAPS = Limit("gap count", 100_000, "100,000 gaps an attempt")
JSON_DEPTH = Limit("JSON depth", 64, "64 levels")
FILE_SIZE = Limit("file size", 256 * MIB, "256 MiB")
SNAPSHOT_SIZE = Limit("snapshot size", 1024 * MIB, "1 GiB")
SNAPSHOT_FILES = Limit("snapshot file count", 100_000, "100,000 files")
STEPS = Limit("step count", 10_000, "10,000 steps a run")
MAX_STEP_IDS = 100
"""The most steps that one GetRun may name."""
NESTING = Limit("nesting", 16, "16 calls deep")
EXPRESSION_BYTES = Limit("expression size", 256 * MIB, "256 MiB", _USE_A_SKILL)
EXPRESSION_SECONDS = Limit("expression time", 10, "10 s", _USE_A_SKILL)
SCHEMA_SECONDS = Limit(
    "schema time", 3, "3 s, and 30 s a MiB", "Simplify the schema's `$ref`s and alternatives."
)
PATTERN_SECONDS = Limit(
    "pattern time",
    1,
    "1 s, and 1 s a MiB",
    "Rewrite the pattern so that a text can match it in only one way.",
)
YAML_BYTES = Limit("YAML size", 2 * MIB, "2 MiB")
YAML_VALUES = Limit("YAML value count", 500_000, "500,000 values")
SPELLED_NUMBERS = Limit("typed number count", 500_000, "500,000 numbers such as 2.10 or 1e3")
SCHEMA_BYTES = Limit("SQL schema size", 2 * MIB, "2 MiB")

QUESTION = Limit(
    "question length", 8000, "8,000 bytes", "Ask it in fewer words, and put the details in a file."
)
WAIT_SCHEMA = Limit("wait schema size", 64 * 1024, "64 KiB")
UNREAD_SIGNALS = Limit("unread signal count", 10_000, "10,000 signals a run")
UNREAD_SIGNAL_BYTES = Limit("unread signal size", 32 * MIB, "32 MiB a run")
LABELS = Limit("label count", 32, "32 labels a run")
LABEL_BYTES = Limit("label size", 500, "500 bytes")
WORKFLOW_NESTING = Limit("workflow nesting", 16, "16 workflows deep")

CLEAN_UP_SECONDS = 10
"""How long a retry or an undo waits for a stopped skill to clean up."""
CHUNK_BYTES = MIB
# Enough for a full payload, a checkpoint, context and a snapshot's listing in one request, so that the limits
# above are reached before gRPC's own.
MESSAGE_BYTES = 96 * MIB
