"""Runs a workflow within a test, for `crewline.sdk.testing.run_workflow`.

The core, the actor, the planner and the attempts are the orchestrator's own. This package has only what takes the
place of the database, the clock, and the people and systems that a run waits for.
"""
