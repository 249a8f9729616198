"""SQL dumps as statements, without their rows. A client sends only a dump's `outline`."""

from crewline.protocol.sqldump._dialects import Dialect
from crewline.protocol.sqldump._outline import Dump, outline, parse, read
from crewline.protocol.sqldump._tokens import Token

__all__ = ["Dialect", "Dump", "Token", "outline", "parse", "read"]
