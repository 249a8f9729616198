"""The `${{ }}` expressions of workflows and webhooks, and the bounds on computing with users' values."""
