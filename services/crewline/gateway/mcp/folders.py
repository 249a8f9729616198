"""Folders that a model names."""

from __future__ import annotations

import os
from pathlib import Path

from crewline.protocol.errors import ParameterInvalid


def local_path(text: str) -> Path:
    """An assistant may start its servers in any folder, so "." may be a home or the root, which is no project."""
    if not text.strip() or "\0" in text:
        raise ParameterInvalid(f"{text!r} is not a path")
    path = Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises on an unknown user)
    if Path.home().resolve().is_relative_to(path):
        raise ParameterInvalid(
            f"{path} is not a project's folder", suggested_fix="Give the project's absolute path."
        )
    return path


def existing_folder(text: str) -> Path:
    if not (path := local_path(text)).is_dir():
        raise ParameterInvalid(
            f"there is no folder {path}", suggested_fix="Give the project's absolute path."
        )
    return path
