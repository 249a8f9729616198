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


def subject(table: SqlTable) -> str:
    """What one of its rows is, as a column that points at it would say: `order_item` for `OrderItems`."""
    return names.singular(names.identifier(table.name))


def is_stamp(column: str) -> bool:
    """Whether it is a time that the table's old app or a trigger would have filled in."""
    pattern = r"(date_|last_)?(created?|inserted|updated?|modified)(_at|_on|_date|_time)?"
    return bool(re.fullmatch(pattern, names.identifier(column)))


def is_prose(column: str) -> bool:
    return bool(_PROSE.fullmatch(names.identifier(column)))
