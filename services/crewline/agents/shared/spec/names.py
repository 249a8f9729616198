"""From the names that people write to names that are safe in Python, SQL, URLs and file systems."""

import keyword
import re

import inflection
from anyascii import anyascii

# Leaves room for suffixes within the 63 bytes that PostgreSQL allows.
_MAX_IDENTIFIER = 48
# Begins the names of the app's own tables, and of no others.
OWN_PREFIX = "_crewline_"

# Used in the bodies of the generated classes, or taken by pydantic, SQLAlchemy or PostgreSQL.
_TAKEN_ATTRIBUTES = re.compile(
    r"bool|float|int|str|dt|sa|self|property|mapped_column|relationship|display_name|utc_now"
    r"|local_now|random_uuid"
    r"|metadata|registry|mro|construct|copy|dict|json|schema|schema_json|validate|from_orm|parse_(file|obj|raw)"
    r"|update_forward_refs|[cx]m(in|ax)|ctid|tableoid"
    r"|model_(computed_fields|config|construct|copy|extra|fields|fields_set|json_schema|parametrized_name"
    r"|post_init|rebuild|validator)"
)
_TAKEN_PREFIXES = ("model_dump", "model_validate")
# Imported by the generated modules that also name an entity's class.
_TAKEN_CLASSES = re.compile(
    r"Annotated|Base|Decimal|Field|Literal|Mapped|Page|Paging|Record|Self|Database|None|True|False|Any|Blob"
    r"|BigKey|ExactDecimal|Lenient[A-Z].*|(Local|Utc)DateTime|LongText|NativeEnum|UuidString|LoginAccount"
    r"|Computed|Constant|Count|Own|Sum"
)
# The app's own routes and modules, and file names that Windows refuses.
_TAKEN_TABLES = re.compile(
    r"docs|redoc|health|static|media|main|app|auth|overview|first_records|install_formulas"
    r"|con|prn|aux|nul|(com|lpt)\d"
)
_TAKEN_TABLE_PREFIXES = ("sqlite_", "pg_")
# The key of a table that SQL gave none. SQLite has such a number for every row, even where no column is declared.
ROW_NUMBER = "rowid"


def identifier(name: str) -> str:
    """Lower-case ASCII words joined by underscores. Empty when the name has no letter or digit."""
    words = re.findall(r"[a-z0-9]+", inflection.underscore(anyascii(name).replace("'", "")))
    joined = "_".join(words)[:_MAX_IDENTIFIER].rstrip("_")
    return f"n{joined}" if joined[:1].isdigit() else joined


def is_plural(name: str) -> bool:
    return bool(re.search(r"([a-z](?<![sui])s|people|children|menus|taxis|skis)$", name.lower()))


def singular(name: str) -> str:
    """The singular of an English name. Other languages are left as they are."""
    return inflection.singularize(name) if name.isascii() and is_plural(name) else name


def plural(name: str) -> str:
    """The plural of an English name. Other languages are left as they are."""
    if name.isascii() and name[-1].isalpha() and not is_plural(name):
        return inflection.pluralize(name)
    return name


def label(name: str) -> str:
    text = name.replace("_", " ").strip() or name
    return text[0].upper() + text[1:]


def attribute(name: str) -> str:
    """A field's name in models, JSON and SQL."""
    plain = identifier(name)
    if plain.startswith(_TAKEN_PREFIXES):
        return f"the_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) or _TAKEN_ATTRIBUTES.fullmatch(plain) else plain


def class_name(entity: str) -> str:
    name = inflection.camelize(identifier(singular(entity)))
    return f"{name}Record" if _TAKEN_CLASSES.fullmatch(name) else name


def entity_names(entity: str) -> list[str]:
    """All that an entity takes in code: its table's name, and its classes'."""
    return [table_name(entity), *(class_name(entity) + x for x in ("", "Create", "Update", "Read"))]


def table_name(entity: str) -> str:
    """An entity's name in SQL, in URLs and for its modules."""
    name = identifier(plural(entity))
    if name.startswith(_TAKEN_TABLE_PREFIXES):
        return f"app_{name}"
    if keyword.iskeyword(name) or _TAKEN_TABLES.fullmatch(name):
        return f"{name}_records"
    return name
