"""How processes reach each other: channels, balancing, TLS, credentials and telemetry."""
