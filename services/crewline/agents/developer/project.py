"""Writes the app for a spec.

Each file under templates/project is rendered once, to the same path (`dot-x` becomes `.x`), and each under
templates/table once for every table. Ruff then drops the imports that a file turned out not to need, and
formats it.
"""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin

from crewline.agents.developer import cases, examples, shapes, values
from crewline.agents.developer.page_cases import page_cases
from crewline.agents.developer.pages import pages_of
from crewline.agents.shared.spec import Spec, catalogue, names, tables_of
from crewline.agents.shared.spec.rendering import environment, write_files
from crewline.agents.shared.spec.tables import creation_order
from crewline.protocol.errors import SkillExecutionFailed

START_COMMAND = "uv run start.py"

_TOPICS = "backend/demo/topics.toml"
_FOR_EACH_TABLE = {
    "model.py": "backend/models/{}.py",
    "schema.py": "backend/schemas/{}.py",
    "routes.py": "backend/routes/{}.py",
    "page.py": "pages/{}.py",
    "test_rules.py": "tests/unit/test_{}.py",
    "test_api.py": "tests/integration/test_{}.py",
}
_FILTERS: list[Callable[..., object]] = [
    names.identifier,
    *(values.literal, values.as_json, values.assignment, values.titled, values.foreign_target),
    *(values.formula, shapes.columns, shapes.accepted_columns, shapes.unique_groups, shapes.is_unique),
    *(shapes.allows_one, shapes.indexes, shapes.stem, shapes.named_by, shapes.served_links),
    *(examples.exemplified, examples.series, cases.refused, cases.accepted, cases.can_add, cases.in_cycle),
    *(cases.changeable, cases.free_links, cases.repeat, cases.summed, cases.expected),
]


def write_project(spec: Spec, folder: Path) -> list[str]:
    """Write everything but the lock file, and return the paths within `folder`."""
    paths = write_files(folder, render(spec))
    # An import that has lost most of its names goes back on one line.
    joined = "--config=lint.isort.split-on-trailing-comma=false"
    _ruff(folder, "check", "--fix-only", "--select=I,F401", joined, "--no-respect-gitignore")
    _ruff(folder, "format", "--no-respect-gitignore")
    return paths


def write_manifest(spec: Spec, folder: Path) -> None:
    """Write pyproject.toml alone, which is all that the lock needs."""
    template = environment("crewline.agents.developer").get_template("project/pyproject.toml.jinja")
    write_files(folder, {"pyproject.toml": template.render(spec=spec, distribution=_distribution(spec))})


def render(spec: Spec) -> dict[str, str]:
    templates = environment("crewline.agents.developer")
    templates.filters.update({function.__name__: function for function in _FILTERS})
    context = _context(spec)
    files = {}
    for name in templates.list_templates():
        if name.startswith("project/"):
            path = name.removeprefix("project/").removesuffix(".jinja").replace("dot-", ".")
            files[path] = templates.get_template(name).render(context)
    for name, pattern in _FOR_EACH_TABLE.items():
        template = templates.get_template(f"table/{name}.jinja")
        tables = context[{"model.py": "tables", "page.py": "paged"}.get(name, "served")]
        files |= {pattern.format(x.name): template.render(context, table=x) for x in tables}
    # The first topic that fits a table is used, so the trade's own go before the general ones.
    lists, opener, general = files[_TOPICS].partition("[topics.")
    files[_TOPICS] = lists + catalogue.demo_topics(spec) + opener + general
    return files


def _distribution(spec: Spec) -> str:
    # The suffix keeps a project called "Streamlit" from depending on itself.
    return f"{names.identifier(spec.name) or 'app'}-mvp".replace("_", "-")


def _context(spec: Spec) -> dict[str, Any]:
    tables = tables_of(spec)
    by_name = {table.name: table for table in tables}
    parents_first = creation_order(tables)
    position = {table.name: index for index, table in enumerate(parents_first)}
    pages = pages_of(tables)
    return {
        "spec": spec,
        "distribution": _distribution(spec),
        "start_command": START_COMMAND,
        "own_prefix": names.OWN_PREFIX,
        "row_number": names.ROW_NUMBER,
        "tables": tables,
        "served": [table for table in tables if not table.internal],
        "addable": [table for table in tables if cases.can_add(table, by_name)],
        "pages": pages,
        "paged": [page.table for page in pages.values()],
        "page_cases": page_cases(pages, by_name),
        "by_name": by_name,
        "parents_first": parents_first,
        "namesakes": {table.name: shapes.namesake(table, by_name) for table in tables},
        "example": cases.example_table(by_name),
        "cycles": cases.cycles(by_name),
        "enums": shapes.enums(tables),
        "charts": shapes.charts(tables),
        "reflectable": shapes.is_reflectable(by_name),
        "late_keys": {
            (table.name, link.attribute)
            for table in tables
            for link in table.links
            if position[link.table] > position[table.name]
        },
    }


def _ruff(folder: Path, *arguments: str) -> None:
    command = [find_ruff_bin(), *arguments, "--no-cache", "--quiet", "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SkillExecutionFailed(f"ruff could not format the generated code: {done.stderr or done.stdout}")
