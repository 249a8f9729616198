"""The files under design/ that Designer writes."""

from pathlib import Path

from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import SPEC_PATH, Spec, dump_spec, tables_of
from crewline.agents.shared.spec.rendering import render_documents, write_files


def write_design(spec: Spec, report: Report, workspace: Path) -> None:
    context = {"spec": spec, "tables": tables_of(spec), "report": report}
    paths = ["design/ARCHITECTURE.md", "design/DATABASE.md", *(["design/SCHEMA.md"] if report.whole else [])]
    documents = render_documents("crewline.agents.designer", paths, context)
    write_files(workspace, {SPEC_PATH: dump_spec(spec), **documents})
