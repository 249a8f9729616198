"""The built-in crew's commands. Each uploads a folder, starts a job, and saves what comes back."""
