"""Reports of findings: ranked, cut to a sensible length, and exported as SARIF."""

from ._report import LISTED, Report
from ._sarif import failure_to_sarif, to_sarif

__all__ = ["LISTED", "Report", "failure_to_sarif", "to_sarif"]
