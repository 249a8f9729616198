"""A project that the release made gets today's templates through `crewline change`.

released_crm.json.xz is .crewline/generated.json, packed with xz, from the release's
`crewline create "Create a CRM with customers, products and orders"`. It holds every file's text.
"""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from crewline.agents.developer.change import project as changes
from crewline.agents.shared.spec import SPEC_PATH
from crewline.agents.shared.spec.record import RECORD_PATH, read_record
from crewline.agents.shared.spec.rendering import write_files
from harness.apps import api_of, succeed

pytestmark = [pytest.mark.wide, pytest.mark.timeout(900)]

FIRST_MIGRATION = f"{changes.APP}/migrations/versions/0001_create_tables.py"
ROWS = (
    "INSERT INTO customers (name, email) VALUES ('Ромашка', 'ann@lee.example'), ('Twin', 'Ann@lee.example')",
    "INSERT INTO products (name, price) VALUES ('Tea', 2.5)",
    "INSERT INTO orders (customer_id, order_date, status) VALUES (1, '2030-01-31', 'completed')",
    "INSERT INTO order_lines (order_id, product_id, quantity, unit_price) VALUES (1, 1, 3, 2.5)",
)
ADD_USER = """
import start
from backend.auth import users
from backend.database import open_session

start.migrate()
start.add_first_admin()
with open_session() as session, session.begin():
    users.add(session, "clerk", "from before", "editor")
"""
ROUTE = '''"""Calls that the team added."""

from fastapi import APIRouter

from backend import reading
from backend.auth.access import Editor
from backend.database import Database, begin_writing
from backend.routes.customers import API
from backend.saving import Saving

router = APIRouter()


@router.post("/greet/{key}")
def greet(key: str, database: Database, user: Editor) -> str:
    begin_writing(database)
    customer = reading.find_or_404(database, API.model, key, lock=True)
    body = API.changes_body.model_validate({"notes": "Greeted"})
    Saving(database, user.is_admin).change(API, customer, body)
    database.commit()
    return customer.shout()
'''
RULE = """
class NoRudeNotes:
    def apply(self, change: Change) -> None:
        if change["notes"] == "Rude":
            raise refuse("notes", "Be kind")


API = TableApi("""
# Each file's edits: the text that was there, and what replaces it.
EDITS = {
    "pages/customers.py": [('"phone", "Phone"', '"phone", "Mobile"')],
    "backend/models/customers.py": [
        ("(LongText)\n", "(LongText)\n\n    def shout(self) -> str:\n        return self.name.upper()\n")
    ],
    "backend/routes/orders.py": [
        (
            "from backend.routes.order_lines",
            "from backend.errors import refuse\nfrom backend.routes.order_lines",
        ),
        ("import Transitions", "import Change, Transitions"),
        ("API = TableApi(", RULE),
        ("    rules=[\n", "    rules=[\n        NoRudeNotes(),\n"),
    ],
    # The app's other tests do not depend on its past, and would triple the time.
    "pyproject.toml": [('testpaths = ["tests"]', 'testpaths = ["tests/test_service.py"]')],
    "backend/main.py": [
        ("first_records, overview\n", "first_records, greeting, overview\n"),
        ("(auth.router, ", "(auth.router, greeting.router, "),
    ],
}


@pytest.fixture
def released(tmp_path):
    folder = tmp_path / "crm"
    packed = Path(__file__).with_name("released_crm.json.xz").read_bytes()
    write_files(folder, {RECORD_PATH: lzma.decompress(packed).decode()})
    record = read_record(folder)
    own = {SPEC_PATH: "\n".join(record.spec), FIRST_MIGRATION: "\n".join(record.tables)}
    write_files(folder, record.texts() | own)
    return SimpleNamespace(folder=folder, app=folder / changes.APP)


def test_it_keeps_its_data_and_hand_edits(released, stack, app_python):
    app = released.app
    for path, edits in EDITS.items():
        text = (app / path).read_text()
        for old, new in edits:
            assert text.count(old) == 1, (path, old)
            text = text.replace(old, new)
        (app / path).write_text(text)
    (app / "backend/greeting.py").write_text(ROUTE)
    succeed(app_python, app, "-c", ADD_USER)
    with closing(sqlite3.connect(app / "app.db")) as connection:
        connection.executescript(";".join(ROWS))
    first = (released.folder / FIRST_MIGRATION).read_bytes()

    stack.cli("change", released.folder, "--yes")

    assert (released.folder / FIRST_MIGRATION).read_bytes() == first
    assert '"phone", "Mobile"' in (app / "pages/customers.py").read_text()
    with api_of(app_python, app) as api:
        token = api.post("/auth/login", data={"username": "clerk", "password": "from before"}).json()
        api.headers["Authorization"] = f"Bearer {token['access_token']}"
        order, customer = api.get("/orders/1").json(), api.get("/customers/1").json()
        assert (order["total"], order["_final"], order["_created_by"]) == ("7.50", True, None)
        assert api.delete("/order-lines/1").status_code == 409
        assert "Be kind" in api.post("/orders", json={"customer_id": 1, "notes": "Rude"}).text
        assert api.post("/greet/1").json() == "РОМАШКА"
        assert api.get("/_history/customers/1").json()["items"][0]["changes"][0]["after"] == "Greeted"
        assert (
            api.patch("/customers/1", json={"_version": customer["_version"], "notes": "Mine"}).status_code
            == 409
        )
        assert api.patch("/customers/2", json={"phone": "555", "email": "Ann@lee.example"}).status_code == 200
        again = [
            api.post("/customers", json={"name": "Bo"}, headers={"Idempotency-Key": "1"}) for _ in range(2)
        ]
        assert [x.json()["id"] for x in again] == [3, 3]


def test_its_database_gains_the_apps_own_tables_and_can_give_them_up(released, database):
    assert database.alembic(released, "upgrade head") is None
    database.run(*ROWS)
    build = changes.update(released.folder, read_record(released.folder), changes.draft(released.folder), {})
    assert "create the table _crewline_history" in build.database and not build.losses
    assert database.alembic(released, "upgrade head", "check", "downgrade 0001") is None
    assert database.run("SELECT quantity FROM order_lines") == [(3,)]


def test_a_project_that_is_created_anew_opens_its_database(released, database, project):
    assert database.alembic(released, "upgrade head") is None
    anew = project((released.folder / SPEC_PATH).read_text())
    assert database.alembic(anew, "upgrade head") is None
    assert database.run("SELECT count(*) FROM _crewline_history") == [(0,)]
    assert database.alembic(anew, "check", "downgrade base") is None


def test_the_apps_own_tables_can_be_added_on_mysql(released, app_python):
    changes.update(released.folder, read_record(released.folder), changes.draft(released.folder), {})
    upgrade = ("-m", "alembic", "upgrade", "0001:head", "--sql")
    assert "CREATE TABLE _crewline_history" in succeed(
        app_python, released.app, *upgrade, DATABASE_URL="mysql://host/crm"
    )
