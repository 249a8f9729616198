"""The errors that the client raises, with a class for each code."""

from crewline.protocol.errors import *  # noqa: F403
