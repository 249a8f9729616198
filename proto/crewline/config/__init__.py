"""What people write to set Crewline up: settings, crewline.toml, YAML and durations."""
