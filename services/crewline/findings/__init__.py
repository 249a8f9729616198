"""The files that a check covers, and the shape of what it finds. The model library looks for secrets with these."""

from ._finding import SEVERITIES, Finding, Severity, counted, rank
from ._scope import (
    MANIFESTS,
    File,
    PathParams,
    Scope,
    TooLarge,
    Unreadable,
    copy_sources,
    is_project,
    unchecked,
)
from ._test_files import is_test_file

__all__ = [
    "MANIFESTS",
    "SEVERITIES",
    "File",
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
    "rank",
    "unchecked",
]
