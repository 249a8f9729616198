"""SQL on a stack's database, behind its orchestrator's back."""

import sqlalchemy as sa


def execute(stack, *statements):
    """Run the statements in one transaction. Gives the last one's rows, or else how many it changed."""
    url = stack.environment.get("CREWLINE_DATABASE_URL", f"sqlite:///{stack.home}/crewline.db")
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        return result.all() if result.returns_rows else result.rowcount
