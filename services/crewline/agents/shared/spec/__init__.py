"""The project spec that the built-in agents share: its format, its tables and the catalogue.

A `Spec` is what design/spec.yaml says, in the user's names. `tables_of` turns it into `Table`s, in which every
name in code and in SQL is decided. Generated code and documents are written from those.
"""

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
