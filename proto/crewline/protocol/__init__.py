"""The contract between clients, the orchestrator and agents: its values, errors, states and limits."""
