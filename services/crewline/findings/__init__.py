"""What agents find, in one shape: ranked, cut to a sensible length, and exported as SARIF."""

from ._finding import SEVERITIES, Finding, Severity, rank
from ._report import LISTED, Report, counted
from ._sarif import failure_to_sarif, to_sarif
from ._scope import File, PathParams, Scope, TooLarge, Unreadable, copy_sources, is_project, unchecked
from ._test_files import is_test_file

__all__ = [
    "LISTED",
    "SEVERITIES",
    "File",
    "Finding",
    "PathParams",
    "Report",
    "Scope",
    "Severity",
    "TooLarge",
    "Unreadable",
    "copy_sources",
    "counted",
    "failure_to_sarif",
    "is_project",
    "is_test_file",
    "rank",
    "to_sarif",
    "unchecked",
]
