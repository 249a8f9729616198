"""A full disk, as one error that names it."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from crewline.protocol.errors import DiskFull

FREE_SOME = "Free some space there, and try again."


def as_disk_full(error: BaseException, place: object = "") -> DiskFull | None:
    """None for any other error. A failed write names no file, so `place` says where it went."""
    if not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return None
    where = place or error.filename or "a file being written"
    return DiskFull(
        f"the disk that holds {where} is full ({os.strerror(error.errno)})", suggested_fix=FREE_SOME
    )


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Raise DiskFull if the block runs out of room."""
    try:
        yield
    except OSError as error:
        if full := as_disk_full(error, place):
            raise full from None
        raise
