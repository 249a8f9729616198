"""The gateway: the API over HTTP, and the web console. It calls the orchestrator with its caller's token alone."""
