"""The gateway as a process: its connections, TLS and telemetry, and the one that runs in a home's background."""
