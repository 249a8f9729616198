"""What can be wrong with a spec whose parts are each well formed."""

from collections.abc import Iterable, Iterator

from crewline.agents.shared.spec import key_checks, names, relations, value_checks
from crewline.agents.shared.spec.layout import code_names, tables_of
from crewline.agents.shared.spec.model import Entity, Problem, Spec
from crewline.agents.shared.spec.tables import DISPLAY_TYPES
from crewline.config.yamlfile import Location
from crewline.protocol.errors import suggest


def problems(spec: Spec) -> Iterator[Problem]:
    """Each fault, with its place in the spec. A stage relies on what the earlier ones have checked."""
    for stage in (_name_problems, key_checks.problems, value_checks.problems, _conversation_problems):
        if found := list(stage(spec)):
            yield from found
            return


def _conversation_problems(spec: Spec) -> Iterator[Problem]:
    if wanted := {key for key, entity in spec.entities.items() if entity.conversation}:
        for table in tables_of(spec):
            if table.key in wanted and not table.conversation:
                needs = "a conversation needs a text field, and a reference to another entity that has a page"
                yield ("entities", table.key, "conversation"), needs


def _name_problems(spec: Spec) -> Iterator[Problem]:
    in_code: dict[str, str] = {}
    in_sql: dict[str, str] = {}

    def claim_table(at: Location, key: str, table: str | None) -> Iterator[Problem]:
        wanted = names.entity_names(key)
        if (table or "").lower().startswith(names.OWN_PREFIX):
            yield (*at, "table"), f"names that begin with {names.OWN_PREFIX} are for the app's own tables"
        faults = list(_claim(at, key, wanted, in_code, "in code"))
        yield from faults or _claim(at, key, [(table or wanted[0]).lower()], in_sql, "in the database")

    for key, entity in spec.entities.items():
        yield from claim_table(("entities", key), key, entity.table)
        yield from _field_problems(("entities", key), entity, spec)
        yield from _rule_problems(("entities", key), entity, spec)
    for key, entity in spec.entities.items():
        for name in (name for name, field in entity.fields.items() if field.many):
            at, link = ("entities", key, "fields", name), relations.link_key(key, name)
            if in_code.get(names.table_name(link)) == link:
                yield at, f"its link table would be {link!r}, which is taken; rename the field"
            yield from claim_table(at, link, None)


def _claim(at: Location, key: str, wanted: list[str], taken: dict[str, str], where: str) -> Iterator[Problem]:
    if not names.identifier(key):
        yield at, "a name needs a letter or a digit; put other text in `label`"
    elif clash := next((name for name in wanted if taken.setdefault(name, key) != key), None):
        yield at, f"{key!r} and {taken[clash]!r} would both be {clash!r} {where}; rename one"


def _unknown(at: Location, what: str, given: Iterable[str | None], known: Iterable[str]) -> Iterator[Problem]:
    for name in given:
        if name is not None and name not in known:
            yield at, f"unknown {what} {name!r}{suggest(name, known)}"


def _field_problems(at: Location, entity: Entity, spec: Spec) -> Iterator[Problem]:
    in_code: dict[str, str] = {}
    in_sql: dict[str, str] = {}
    for key, field in entity.fields.items():
        here = (*at, "fields", key)
        wanted = code_names(key, field)
        column = (field.column or wanted[0]).lower()
        if entity.primary_key is None and relations.ID in (*wanted, column):
            yield here, "the table has a numeric `id` already; rename this field, or name it in `primary_key`"
        faults = list(_claim(here, key, wanted, in_code, "in code"))
        yield from faults or _claim(here, key, [column], in_sql, "in the database")
        yield from _unknown((*here, "to"), "entity", [field.to], spec.entities)
        yield from _unknown((*here, "many"), "entity", [field.many], spec.entities)
    for setting in ("display", "part_of"):
        yield from _unknown((*at, setting), "field", [getattr(entity, setting)], entity.fields)
    yield from _unknown((*at, "primary_key"), "field", entity.primary_key or (), entity.fields)
    shown = entity.fields.get(entity.display or "")
    if shown and (shown.type not in DISPLAY_TYPES or shown.secret or shown.compute):
        kinds = ", ".join(DISPLAY_TYPES)
        yield (*at, "display"), f"the field must be stored, not secret, and have one of the types {kinds}"


def _rule_problems(at: Location, entity: Entity, spec: Spec) -> Iterator[Problem]:
    # Constraints are named after their columns, and two with one name cannot be created.
    seen = {("unique", code_names(key, field)[0]) for key, field in entity.fields.items() if field.unique}
    for index, rule in enumerate(entity.rules):
        here = (*at, "rules", index)
        unknown = [
            *_unknown(here, "field", rule.field_names, entity.fields),
            *_unknown(here, "entity", [rule.to], spec.entities),
        ]
        yield from unknown
        if unknown:
            continue
        fields = [entity.fields[name] for name in rule.field_names]
        if any(field.compute or field.type in ("many", "json") for field in fields):
            yield here, "a rule cannot name a computed field, or one of type many or json"
        if rule.ordered and {field.type for field in fields} not in ({"date"}, {"datetime"}, {"time"}):
            yield here, "`ordered` takes two dates, two datetimes or two times"
        if rule.unique and all(len(field.choices or ()) == 1 for field in fields):
            yield here, "a unique rule needs more than one possible value"
        kind = next(x for x in ("unique", "ordered", "index", "reference") if getattr(rule, x))
        columns = "_".join(code_names(x, entity.fields[x])[0] for x in rule.field_names)
        if (signature := (kind + (rule.to or ""), columns)) in seen:
            yield here, "this repeats another rule, or would share its name in the database"
        seen.add(signature)
