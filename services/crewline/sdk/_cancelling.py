"""Work that a cancel must not cut short."""

from __future__ import annotations

import asyncio
from contextlib import suppress


async def see_through(work: asyncio.Future[None]) -> None:
    """Await the work. A cancel takes effect once it has finished."""
    try:
        await asyncio.shield(work)
    except asyncio.CancelledError:
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        raise
