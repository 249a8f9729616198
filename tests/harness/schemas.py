"""Reads SQL as `crewline create --schema` does, and puts specs and real databases in the same terms."""

import warnings

import sqlalchemy as sa

from crewline.agents.designer.interpretation import from_schema
from crewline.agents.shared.spec import dump_spec, parse_spec, tables_of
from crewline.protocol import sqldump


def read(sql, dialect="", links=()):
    """The spec and the report, by way of the outline that the client sends."""
    text = f"-- dialect: {dialect}\n{sql}" if dialect else sql
    spec, report = from_schema(sqldump.outline(sqldump.parse(text, "my.sql")), "my.sql", links=links)
    assert parse_spec(dump_spec(spec), "spec.yaml") == spec
    return spec, report


def settings(spec, entity, field):
    return spec.entities[entity].fields[field].model_dump(exclude_defaults=True)


def shape_of_spec(spec):
    tables = {table.name: table for table in tables_of(spec)}

    def sql_names(table, names):
        return tuple(table.column(name).sql_name for name in names)

    def key(table, link):
        target = tables[link.table]
        return sql_names(table, link.columns), target.sql_name, sql_names(target, link.targets)

    return {
        table.sql_name: {
            "columns": {x.sql_name: x.nullable for x in table.columns},
            "primary_key": [x.sql_name for x in table.primary_key],
            "foreign_keys": {key(table, link) for link in table.foreign_keys},
            "unique": {frozenset(x.sql_name for x in y) for y in table.unique}
            - {frozenset(x.sql_name for x in table.primary_key)},
        }
        for table in tables.values()
    }


def shape_of_database(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.connect() as connection, warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
        catalogue = sa.inspect(connection)
        return {name: _shape_of_table(catalogue, name) for name in catalogue.get_table_names()}


def _shape_of_table(catalogue, name):
    key = catalogue.get_pk_constraint(name)["constrained_columns"]
    unique = [
        frozenset(x["column_names"])
        for x in catalogue.get_indexes(name, include_auto_indexes=True)
        if x["unique"]
        and all(x["column_names"])
        and not any("where" in y for y in x.get("dialect_options", ()))
    ]
    return {
        "columns": {x["name"]: x["nullable"] and x["name"] not in key for x in catalogue.get_columns(name)},
        "primary_key": key,
        "foreign_keys": {
            (tuple(x["constrained_columns"]), x["referred_table"], tuple(x["referred_columns"]))
            for x in catalogue.get_foreign_keys(name)
        },
        "unique": set(unique) - {frozenset(key)},
    }
