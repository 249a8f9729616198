"""From a request, a spec file or a SQL file to a checked spec, with the account that the user is shown."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection

from pydantic import ValidationError

from crewline.agents.designer import bracket_form, hints
from crewline.agents.designer.composer import compose
from crewline.agents.designer.lexicon import is_russian
from crewline.agents.designer.reader import read_request
from crewline.agents.designer.reading import READ_AS_AUDIENCE, OtherSoftware
from crewline.agents.designer.schema import notes, translate
from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import Spec, catalogue, names, parse_spec, tables_of
from crewline.agents.shared.spec.checks import problems
from crewline.agents.shared.spec.words import first_fault, one_line
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.limits import Limit

REQUEST_LENGTH = Limit("request length", 4000, "4,000 characters")


def from_request(request: str, name: str = "") -> tuple[Spec, Report]:
    """Raises ParameterInvalid when the request gives no table to build."""
    request = checked_request(request)
    cause = [line] if (line := hints.language(request)) else []
    try:
        wishes = bracket_form.read(request) or read_request(request)
        entities = compose(wishes)
        if not entities or (cause and not wishes.kinds and not any(x.listed for x in wishes.tables.values())):
            unused = [*wishes.report.not_built, *(x for x in wishes.report.assumed if READ_AS_AUDIENCE in x)]
            raise _unsupported(*cause or ("the request leaves no table to build", *unused))
        kind = catalogue.kinds()[wishes.kinds[0]].title if wishes.kinds else ""
        usual_name = kind or names.label(wishes.audience[:60] or names.plural(next(iter(entities))))
        spec = Spec(
            name=checked_name(name or wishes.name or usual_name),
            type=wishes.vocabulary_kinds[0] if wishes.vocabulary_kinds else "custom",
            entities=entities,
        )
    except OtherSoftware as error:
        raise _unsupported(*cause, f'"{error}" is not something that Crewline builds') from None
    except ValidationError as error:
        reason = first_fault(error)
        raise ParameterInvalid(f"a table or field in the request cannot be built: {reason}") from None
    for at, fault in problems(spec):
        raise ParameterInvalid(f"{'.'.join(str(x) for x in at[1::2])} in the request: {fault}")
    if not (name or wishes.name):
        wishes.report.assumed.append(f"the project is called {spec.name}")
    if is_russian(request):
        wishes.report.assumed.append(
            "the pages and documents are in English, but for names given in brackets"
        )
    wishes.report.not_built[:0] = cause if wishes.report.not_built else []
    report = finished(spec, wishes.report)
    report.understood = bracket_form.write(spec, wishes)
    return spec, report


def from_spec(text: str, source: str, name: str = "") -> tuple[Spec, Report]:
    spec = parse_spec(text, source)
    if name:
        spec = spec.model_copy(update={"name": checked_name(name)})
    return spec, finished(spec, Report())


def from_schema(text: str, source: str, name: str = "", links: Collection[str] = ()) -> tuple[Spec, Report]:
    found = translate(text, source, name and checked_name(name), links)

    def account(*, whole: bool) -> Report:
        assumed, lost = (notes.lines(x, whole=whole) for x in (found.notes.assumed, found.notes.lost))
        return Report(assumed=found.remarks + assumed, not_built=lost)

    report = finished(found.spec, account(whole=False))
    report.whole = account(whole=True)
    report.link_offers = found.offers
    return found.spec, report


def finished(spec: Spec, report: Report) -> Report:
    """Put the tables first, and say where code cannot use a name as it was given."""
    tables = [x for x in tables_of(spec) if not x.internal]
    built = [f"{x.plural}: {', '.join(column.key.replace('_', ' ') for column in x.entered)}" for x in tables]
    built.append(
        "a REST API and a page for each table, with login, import and export, on SQLite or PostgreSQL"
    )
    assumed = list(report.assumed)
    for table in tables:
        if table.name != names.identifier(names.plural(table.key)):
            assumed.append(f"{table.key} is {table.name} in code, where its own name is taken")
        assumed += [
            f"{table.key}.{column.key} is {column.name} in code, where its own name is taken"
            for column in table.entered
            if not column.link and column.name != names.identifier(column.key)
        ]
    return Report(built + report.built, assumed, report.not_built).without_repeats()


def checked_request(request: str) -> str:
    if len(request) > REQUEST_LENGTH.value:
        message = REQUEST_LENGTH.exceeded("the request").message
        raise ParameterInvalid(message, suggested_fix="Describe a large app in a spec file.")
    return cleaned(request)


def cleaned(request: str) -> str:
    """With one spelling of each character, and a space for any that cannot be seen."""
    kept = (x if x.isprintable() or x == "\n" else " " for x in unicodedata.normalize("NFKC", request))
    return "".join(kept).strip()


def checked_name(name: str) -> str:
    try:
        return one_line(name)
    except ValueError as error:
        raise ParameterInvalid(f"the project's name {error}") from None


def _unsupported(*reasons: str) -> ParameterInvalid:
    return ParameterInvalid(
        "\n  ".join(reasons),
        suggested_fix=(
            "Crewline builds apps that keep business records. Name a kind (CRM, shop, inventory, helpdesk) or a trade "
            "(clinic, school, gym, garage, restaurant), or list tables with "
            'their fields, as in "an app with boats (name, length, owner)", or give a spec file.'
        ),
    )
