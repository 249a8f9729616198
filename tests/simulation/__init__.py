"""A deterministic simulation of the engine's core. See docs/faults.md."""
