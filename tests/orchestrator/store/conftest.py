import pytest

from crewline.config.settings import Settings


@pytest.fixture
def settings(request, database, tmp_path):
    url = None if database == "sqlite" else request.getfixturevalue("postgres_url")
    return Settings(home=tmp_path, database_url=url)
