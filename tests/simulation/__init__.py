"""A deterministic simulation of the engine's core. See docs/internals/faults.md."""
