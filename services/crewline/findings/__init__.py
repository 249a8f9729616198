"""The files that a check covers, and the shape of what it finds. The model library looks for secrets with these."""

from ._finding import SEVERITIES, Finding, Severity, counted, rank
from ._scope import (
    MANIFESTS,
    File,
    FilesParams,
    PathParams,
    Scope,
    TooLarge,
    Unreadable,
    copy_sources,
    is_project,
    unchecked,
)
from ._settings_modules import is_unused_in_production
from ._test_files import is_test_file

__all__ = [
    "MANIFESTS",
    "SEVERITIES",
    "File",
    "FilesParams",
    "Finding",
    "PathParams",
    "Scope",
    "Severity",
    "TooLarge",
    "Unreadable",
    "copy_sources",
    "counted",
    "is_project",
    "is_test_file",
    "is_unused_in_production",
    "rank",
    "unchecked",
]
