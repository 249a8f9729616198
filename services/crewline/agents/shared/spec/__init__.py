"""The project spec that the built-in agents share: its format, its tables and the catalogue."""

from crewline.agents.shared.spec.fields import FieldSpec, FieldType
from crewline.agents.shared.spec.file import SPEC_PATH, dump_spec, parse_spec, read_spec, spec_text
from crewline.agents.shared.spec.layout import tables_of
from crewline.agents.shared.spec.model import Entity, Rule, Spec
from crewline.agents.shared.spec.tables import Column, Table

__all__ = [
    "SPEC_PATH",
    "Column",
    "Entity",
    "FieldSpec",
    "FieldType",
    "Rule",
    "Spec",
    "Table",
    "dump_spec",
    "parse_spec",
    "read_spec",
    "spec_text",
    "tables_of",
]
