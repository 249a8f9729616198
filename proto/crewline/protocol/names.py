"""What agents, skills, steps and sessions may be called."""

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
NAME_RULE = "up to 64 letters, digits, '-' and '_'"
SKILL = rf"{NAME}/{NAME}"

DESCRIBE_SKILLS = "orchestrator/describe-skills"
"""The call with which any agent learns about the skills that it may call."""
