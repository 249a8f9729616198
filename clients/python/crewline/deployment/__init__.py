"""What a deployment needs besides its services: their secrets, and a health check for their containers."""
