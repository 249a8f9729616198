"""The files under design/ that Designer writes."""

from pathlib import Path

from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import SPEC_PATH, Spec, dump_spec, tables_of
from crewline.agents.shared.spec.rendering import environment, write_files


def write_design(spec: Spec, report: Report, workspace: Path) -> None:
    templates = environment("crewline.agents.designer")
    context = {"spec": spec, "tables": tables_of(spec), "report": report}
    names = ["ARCHITECTURE.md", "DATABASE.md", *(["SCHEMA.md"] if report.whole else [])]
    documents = {f"design/{name}": templates.get_template(f"{name}.jinja").render(context) for name in names}
    write_files(workspace, {SPEC_PATH: dump_spec(spec), **documents})
