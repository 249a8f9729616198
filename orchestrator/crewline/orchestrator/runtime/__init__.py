"""Carries out what the core decides: one actor for each run that has work to do."""
