"""Reports of findings: ranked, cut to a sensible length, summarised, and exported as SARIF."""

from ._report import LISTED, Report, failing_severities
from ._sarif import failure_to_sarif, to_sarif
from ._summary import list_findings, verdict

__all__ = [
    "LISTED",
    "Report",
    "failing_severities",
    "failure_to_sarif",
    "list_findings",
    "to_sarif",
    "verdict",
]
