"""The state machine of a run. It has no I/O, clock or `await`, and nothing else changes a run.

docs/internals/engine.md describes it.
"""
