"""Tests an agent, from outside, against the contract in docs/reference/protocol.md."""

from crewline.conformance._example import Example
from crewline.conformance._report import Finding, Report, Verdict
from crewline.conformance._suite import check_agent

__all__ = ["Example", "Finding", "Report", "Verdict", "check_agent"]
