"""The commands that work with any agents and workflows. None of them knows the built-in crew."""
