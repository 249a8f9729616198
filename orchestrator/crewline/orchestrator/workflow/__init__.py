"""From a job to a checked plan."""
