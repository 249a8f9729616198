"""Every test here that uses a stack runs on both databases."""

from functools import partial

import pytest

from harness.postgres import new_database
from harness.stacks import Stack


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.wide)])
def database(request):
    return request.param


@pytest.fixture(scope="session")
def shared_postgres_stack(tmp_path_factory, postgres_server):
    stack = Stack(tmp_path_factory.mktemp("postgres"), CREWLINE_DATABASE_URL=new_database(postgres_server))
    yield stack
    stack.close()


@pytest.fixture
def stack(request, database, monkeypatch):
    stack = request.getfixturevalue("shared_stack" if database == "sqlite" else "shared_postgres_stack")
    for name, value in stack.environment.items():
        monkeypatch.setenv(name, value)
    return stack


@pytest.fixture
def own_stack(request, database, new_stack):
    """Like `new_stack`."""
    if database == "sqlite":
        return new_stack
    return partial(new_stack, CREWLINE_DATABASE_URL=request.getfixturevalue("postgres_url"))
