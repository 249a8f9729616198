"""Starts and supervises a process for each agent that has no `address`."""
