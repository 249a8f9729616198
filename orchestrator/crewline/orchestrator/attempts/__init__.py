"""Talking to agents: where they are, the queue before each, and the stream of one attempt."""
