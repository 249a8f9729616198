"""What the orchestrator does for its callers, as typed commands and queries."""
