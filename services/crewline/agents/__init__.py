"""The built-in crew: a plug-in whose agents are listed in crewline.toml, with its workflows in workflows/."""
