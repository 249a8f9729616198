"""A tool's result as a skill's: its text and structured content, and files for the rest."""

from __future__ import annotations

import asyncio
import base64
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from mcp import types

from crewline.adapters._received_files import save_file
from crewline.protocol import masking, payloads
from crewline.protocol.errors import CrewlineError
from crewline.protocol.payloads import JsonObject
from crewline.protocol.status import cut
from crewline.sdk import SkillContext, SkillError

from . import _schemas

ReadResource = Callable[[str], Awaitable[list[Any]]]

_MAX_LINKS_READ = 100
_LINK_SECONDS = 30


def tool_error(result: types.CallToolResult, skill: str) -> SkillError:
    message = cut(masking.mask(_text_of(result)), 8000) or f"{skill} failed, and did not say why"
    details = {} if result.structured_content is None else {"data": result.structured_content}
    return SkillError("TOOL_FAILED", message, details=details)


def unstructured(text: str = "", data: Any = None) -> JsonObject:
    return {"text": text, "data": data, "files": [], "links": []}


async def convert(
    result: types.CallToolResult, schema: JsonObject | None, files: Files, read_resource: ReadResource
) -> Any:
    links = [x.uri for x in result.content if isinstance(x, types.ResourceLink)]
    for block in result.content:
        if isinstance(block, types.ImageContent | types.AudioContent):
            await files.add_encoded(block.type, block.mime_type, block.data)
        elif isinstance(block, types.EmbeddedResource):
            await files.add_resource(block.resource)
    if links:
        await files.add_linked(links, read_resource)
    text, data = _text_of(result), result.structured_content
    if data is None and text.lstrip().startswith(("{", "[")):
        with suppress(CrewlineError):
            data = payloads.parse(text, "the text")
    if schema is None:
        return _masked(unstructured(text, data) | {"files": files.paths, "links": links}, files.secrets)
    if files.paths and isinstance(data, dict) and _schemas.can_list_files(schema):
        data = {"files": files.paths} | data
    return _masked(data, files.secrets)


class Files:
    """Writes a call's files. A name holds a digest of the content, so no two calls can clash over one."""

    def __init__(self, ctx: SkillContext, agent: str, secrets: Sequence[str]) -> None:
        self.secrets = secrets
        self.paths: list[str] = []
        self._ctx = ctx
        self._folder = f"mcp-files/{agent}"

    async def add_encoded(self, name: str, mime_type: str | None, encoded: str) -> None:
        try:
            content = base64.b64decode(encoded)
        except ValueError:
            self._ctx.report_gap(f"The tool's {name[:200]} was not kept, since it is not valid base64.")
        else:
            await self._add(name, mime_type, content)

    async def add_resource(self, resource: types.TextResourceContents | types.BlobResourceContents) -> None:
        name = unquote(re.split(r"[?#]", masking.mask(resource.uri))[0]).rstrip("/").rpartition("/")[2]
        if isinstance(resource, types.BlobResourceContents):
            await self.add_encoded(name, resource.mime_type, resource.blob)
        else:
            await self._add(name, resource.mime_type or "text/plain", resource.text.encode())

    async def add_linked(self, links: list[str], read_resource: ReadResource) -> None:
        """Only the server is asked for them. The tool has run, so nothing here may cost the step its result."""
        unread = dict.fromkeys(links)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(_LINK_SECONDS, (self._ctx.seconds_left or _LINK_SECONDS) / 2)):
                for link in list(unread)[:_MAX_LINKS_READ]:
                    with suppress(Exception):
                        for resource in await read_resource(link):
                            await self.add_resource(resource)
                        del unread[link]
        # A link to the web is for whoever reads the result to follow.
        if missing := [x for x in unread if not x.startswith(("http://", "https://"))]:
            self._ctx.report_gap(
                f"Of the linked resources, {len(missing)} could not be read, such as {masking.mask(missing[0])[:200]}"
            )

    async def _add(self, name: str, mime_type: str | None, content: bytes) -> None:
        save = partial(save_file, self._ctx.workspace, self._folder, secrets=self.secrets)
        self.paths.append(await asyncio.to_thread(save, name, mime_type, content))


def _text_of(result: types.CallToolResult) -> str:
    return "\n".join(x.text for x in result.content if isinstance(x, types.TextContent))


def _masked(value: Any, secrets: Sequence[str]) -> Any:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {_masked(key, secrets): _masked(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, masking.MASK)
    return value
