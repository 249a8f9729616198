"""Turns the operating system's "no space" errors into DiskFull."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from crewline.protocol.errors import DiskFull

FREE_SOME = "Free some space there, and try again."


def as_disk_full(error: BaseException, place: object = "") -> DiskFull | None:
    """DiskFull for such an error, and None for any other. `place` names the file, which a failed write does not."""
    if not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return None
    where = place or error.filename or "a file being written"
    return DiskFull(
        f"the disk that holds {where} is full ({os.strerror(error.errno)})", suggested_fix=FREE_SOME
    )


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Raise DiskFull if the block runs out of disk space."""
    try:
        yield
    except OSError as error:
        if full := as_disk_full(error, place):
            raise full from None
        raise
