"""Paths that a model names."""

from __future__ import annotations

import os
from pathlib import Path

from crewline.gateway.mcp.session import Session
from crewline.protocol.errors import ParameterInvalid, PermissionDenied

_FIX = "Give the project's absolute path."


def local_path(session: Session, text: str) -> Path:
    assert session.home, "only a caller on this machine may name its paths"
    if not text.strip() or "\0" in text:
        raise ParameterInvalid(f"{text!r} is not a path", suggested_fix=_FIX)
    path = Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111 (Path's raises on an unknown user)
    # An assistant may start its servers in any folder, so "." may be the user's home or the root.
    if Path.home().resolve().is_relative_to(path):
        raise ParameterInvalid(f"{path} is not a project's folder", suggested_fix=_FIX)
    if path.is_relative_to(session.home.resolve()):
        raise PermissionDenied(f"{path} is in Crewline's home, which holds its token and its settings")
    return path


def existing_folder(session: Session, text: str) -> Path:
    if not (path := local_path(session, text)).is_dir():
        raise ParameterInvalid(f"there is no folder {path}", suggested_fix=_FIX)
    return path
