"""Libraries that several of the built-in agents use."""
