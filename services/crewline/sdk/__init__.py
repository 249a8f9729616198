"""Write an agent: a name, and typed functions as its skills."""

from crewline.protocol.errors import SkillError
from crewline.sdk._agent import Agent
from crewline.sdk._context import SkillContext
from crewline.sdk._sync_context import SyncSkillContext
from crewline.sdk._text_stream import TextStream
from crewline.sdk.sandbox import ToolResult

__all__ = ["Agent", "SkillContext", "SkillError", "SyncSkillContext", "TextStream", "ToolResult"]
