"""Turns runs, events and summaries into text for a terminal."""
