"""Adds a file that another program has sent to the run's files, whatever name it came with."""

from __future__ import annotations

import hashlib
import mimetypes
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from anyascii import anyascii

from crewline.protocol import masking


def save_file(
    workspace: Path,
    folder: str,
    name: str,
    media_type: str | None,
    content: bytes,
    *,
    secrets: Sequence[str] | None = None,
) -> str:
    """Returns its path. That holds a digest of the content, so no two calls can clash over one.

    `secrets` are masked in the content. By default they are all that this process knows.
    """
    for secret in masking.known_secrets() if secrets is None else secrets:
        content = content.replace(os.fsencode(secret), masking.MASK.encode())
    name = re.split(r"[/\\]", masking.mask_known(name))[-1]
    plain = PurePosixPath(re.sub(r"[^A-Za-z0-9_.-]+", "_", anyascii(name)).strip("._-") or "resource")
    guessed = mimetypes.guess_extension((media_type or "").partition(";")[0].strip()) or ""
    digest = hashlib.sha256(content).hexdigest()[:12]
    path = f"{folder}/{plain.stem[:80]}-{digest}{plain.suffix[:16] or guessed}"
    file = workspace / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return path
