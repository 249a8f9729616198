"""The speed suite, which scripts/benchmark runs."""
