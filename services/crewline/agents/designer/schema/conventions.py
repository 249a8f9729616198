"""What the names of tables and columns usually mean."""

import re

from crewline.agents.designer.schema.database import SqlTable
from crewline.agents.shared.spec import names

# Each is a pattern for the table's name, then the columns that it must have where the name alone is too common.
_FRAMEWORKS = {
    "Django": (
        r"django_\w+",
        "auth_user is_superuser",
        "auth_group name",
        "auth_permission codename",
        "auth_(group_permissions|user_groups|user_user_permissions)",
        r"\w+_user_permissions permission_id",
        "authtoken_token",
    ),
    "Rails": (
        "schema_migrations|ar_internal_metadata|delayed_jobs",
        r"(active_storage|action_text|action_mailbox|solid_(queue|cache|cable))_\w+|good_jobs?(_\w+)?",
        "sessions session_id data",
    ),
    "Laravel": (
        "migrations migration batch",
        "(failed_)?jobs queue payload",
        "job_batches pending_jobs",
        "cache(_locks)? key expiration",
        "sessions payload last_activity",
        "password_resets|password_reset_tokens token",
        "personal_access_tokens tokenable_id",
        "telescope_(entries|entries_tags|monitoring)",
    ),
    "a migration tool": (
        "flyway_schema_history|_prisma_migrations|databasechangelog(lock)?|knex_migrations(_lock)?|sequelizemeta",
        "__efmigrationshistory|__drizzle_migrations|goose_db_version|_sqlx_migrations|typeorm_metadata|phinxlog",
        "__diesel_schema_migrations|doctrine_migration_versions|pgmigrations|gorp_migrations|_yoyo_.*",
        "schema_version installed_rank",
        "migrations? timestamp name",
        "migration version apply_time",
    ),
    "a library": (
        r"celery_task(set)?meta|qrtz_\w+|spring_session(_attributes)?|oban_(jobs|peers)|apscheduler_jobs",
        "spatial_ref_sys|android_metadata|room_master_table|hibernate_sequences?",
    ),
}
_SECRET = re.compile(
    r"(.*_)?(\w*(password|passwd|passphrase|secret|apikey|token)|pwd|pass|pw|passcode|passhash|salt|otp|totp"
    r"|credential|cvv|cvc|pin|parol|mi_ma|jwt"
    r"|(api|private|priv|access|auth|activation|encryption|signing|session|licen[cs]e|reset|master|app|client"
    r"|consumer|recovery|security|ssh|deploy|confirmation|verification|stream|webhook)_?key"
    r"|(recovery|backup|reset|verification|activation|confirmation|auth|security|access|remember|otp)_code"
    r"|security_(answer|stamp)|session_data|snmp_community)s?(_.*|\d+)?"
)
_DIGEST = re.compile(r"(.*_)?(hash|hashed|digest|encrypted|ciphertext)(_.*)?")
_ABOUT_A_SECRET = re.compile(
    r".*_(type|name|label|status|algorithm|method|policy|scopes?|at|date|expires|expiry)"
)
_KEY_STORE = re.compile(r"(.*_)?((api_?|crypto)?keys?|(auth)?tokens?|secrets?|credentials?)")
_PROSE = re.compile(
    r"(.*_)?(desc|description|notes?|body|content|comments?|text|message|summary|bio|biography|details?|remarks?"
    r"|html|markdown|data|payload|json|excerpt|abstract|instructions|opisanie|kommentariy|primechanie)(_.*)?"
)


def framework(table: SqlTable) -> str:
    """Whose own table it is, or nothing."""
    for owner, entries in _FRAMEWORKS.items():
        for pattern, *columns in map(str.split, entries):
            if re.fullmatch(pattern, table.name.lower()) and all(map(table.column, columns)):
                return owner
    return ""


def is_bookkeeping(table: SqlTable) -> bool:
    """SQLite's, Alembic's, or those that a generated app adds to its database."""
    return table.name.lower().startswith(("sqlite_", names.OWN_PREFIX)) or table.name == "alembic_version"


def is_secret(table: str, column: str, kind: str, *, is_key: bool) -> bool:
    name = names.identifier(column)
    if kind == "integer":
        return not is_key and bool(
            re.fullmatch(r"(.*_)?(pin(_code)?|otp|passcode|password|cvv|cvc|salt)", name)
        )
    if kind not in ("string", "text", "json", "uuid") or _ABOUT_A_SECRET.fullmatch(name):
        return False
    if name in ("key", "value", "content") and _KEY_STORE.fullmatch(names.identifier(table)):
        return True
    if kind != "uuid" and re.fullmatch("sess(ion)?_?id", name):
        return True
    # A key that is a hash names its content, as a commit's does.
    return bool(_SECRET.fullmatch(name) or (_DIGEST.fullmatch(name) and not is_key))


def is_stamp(column: str) -> bool:
    """Whether it is a time that the table's old app or a trigger would have filled in."""
    pattern = r"(date_|last_)?(created?|inserted|updated?|modified)(_at|_on|_date|_time)?"
    return bool(re.fullmatch(pattern, names.identifier(column)))


def is_prose(column: str) -> bool:
    return bool(_PROSE.fullmatch(names.identifier(column)))
