import pytest

from crewline.agents.developer.project import write_project
from harness.apps import api_of
from harness.postgres import new_database
from harness.spreadsheets import SHOP


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def shop(request, app_python, tmp_path_factory):
    write_project(SHOP, folder := tmp_path_factory.mktemp("shop"))
    url = new_database(request.getfixturevalue("postgres_server")) if request.param == "postgresql" else ""
    with api_of(app_python, folder, DATABASE_URL=url) as client:
        yield client


@pytest.fixture
def api(shop):
    """The shop's API, on empty tables."""
    for path in ("/samples", "/sales", "/products", "/customers"):
        for record in shop.get(path, params={"limit": 1000}).json()["items"]:
            if record.get("boss"):
                shop.patch(f"{path}/{record['_key']}", json={"boss_id": None}).raise_for_status()
        for record in shop.get(path, params={"limit": 1000}).json()["items"]:
            shop.delete(f"{path}/{record['_key']}?override=true").raise_for_status()
    return shop
