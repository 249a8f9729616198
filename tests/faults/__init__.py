"""Runs under faults, and the check of what came of them. `scripts/faults` is the way in."""
