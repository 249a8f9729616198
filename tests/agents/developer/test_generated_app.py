"""Generated apps, installed from their lock file and really run."""

import json
import subprocess
from pathlib import Path

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import Spec, catalogue
from harness import schemas
from harness.apps import AWKWARD, KINDS_TO_RUN, run, running, succeed

pytestmark = pytest.mark.wide

SCHEMAS = Path(__file__).parents[4] / "shared/schemas"
PYTEST = ("-m", "pytest", "-q", "--tb=short")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_crm_keeps_its_records_over_a_restart(installed_crm, tmp_path, database, request):
    url = f"sqlite:///{tmp_path}/a.db" if database == "sqlite" else request.getfixturevalue("postgres_url")
    with running(installed_crm, tmp_path / "log", "--demo", DATABASE_URL=url) as api:
        assert all(x["count"] for x in api.get("/overview").json()["tables"])
        customer = api.post("/customers", json={"name": "Ромашка", "email": "a@example.com"}).json()
        product = api.post("/products", json={"name": "Tea", "price": "9999999999999.99"}).json()
        lines = [{"product_id": product["id"], "quantity": 999_999}, {"product_id": 1, "unit_price": "0.1"}]
        order = api.post("/orders", json={"customer_id": customer["id"], "order_lines": lines}).json()
    with running(installed_crm, tmp_path / "log", DATABASE_URL=url) as api:
        assert api.get("/orders/" + order["_key"]).json() == order
        assert order["total"] == "9999989999999990000.11"
        assert order["display_name"] == f"Order #{order['id']} (Ромашка)"
        assert [x["id"] for x in api.get("/orders?q=рОМАШ").json()["items"]] == [order["id"]]
        assert api.get("/orders?sort=-total").json()["items"][0]["id"] == order["id"]
        for body in (b'{"name": "a\\u0000"}', b'{"name": "\\ud800"}', b'{"name": NaN}', b"[]", b"{"):
            response = api.post("/customers", content=body, headers={"content-type": "application/json"})
            assert response.status_code == 422
        paths = api.get("/openapi.json").json()["paths"]
    served = {(method.upper(), path) for path in paths for method in paths[path]}
    assert served == {(route["method"], route["path"]) for route in installed_crm[1]["routes"]}


def test_the_crms_tests_pass_and_leave_the_users_database_alone(installed_crm, app_python):
    folder = installed_crm[0]
    before = (folder / "app.db").read_bytes()
    succeed(
        app_python, folder, *PYTEST, "--cov", "--cov-report=json", DATABASE_URL=f"sqlite:///{folder}/app.db"
    )
    assert (folder / "app.db").read_bytes() == before
    report = json.loads((folder / "coverage.json").read_text())
    assert report["totals"]["percent_covered"] >= 85
    assert {"app.py", "start.py"} <= report["files"].keys()


def test_the_crms_tests_pass_on_postgresql(installed_crm, app_python, postgres_url):
    succeed(app_python, installed_crm[0], *PYTEST, TEST_DATABASE_URL=postgres_url)


@pytest.mark.parametrize("kind", [kind for kind in KINDS_TO_RUN if kind != "crm"])
def test_each_kind_passes_its_own_tests_which_cover_it(app_python, tmp_path, kind):
    write_project(catalogue.usual_spec(kind), tmp_path)
    succeed(app_python, tmp_path, *PYTEST, "--cov", "--cov-fail-under=85", "--cov-precision=2")


@pytest.mark.parametrize(
    "name",
    [
        "chinook_sqlite",
        "chinook_postgres",
        "chinook_mysql",
        "northwind_sqlite",
        "sakila_sqlite",
        "sakila_mysql",
    ],
)
def test_each_public_schema_passes_its_own_tests(app_python, tmp_path, name, request):
    write_project(schemas.read((SCHEMAS / f"{name}.sql").read_text("utf-8"))[0], tmp_path)
    server = request.getfixturevalue("postgres_url") if name.endswith("postgres") else ""
    succeed(app_python, tmp_path, *PYTEST, TEST_DATABASE_URL=server)


def test_the_smallest_app_passes_its_own_tests(app_python, tmp_path):
    write_project(Spec.model_validate({"name": "A", "entities": {"a": {"fields": {"b": "text"}}}}), tmp_path)
    succeed(app_python, tmp_path, *PYTEST)


def test_every_key_of_the_spec_works_on_both_databases_and_is_well_typed(app_python, tmp_path, postgres_url):
    write_project(AWKWARD, tmp_path)
    succeed(app_python, tmp_path, *PYTEST)
    backend = ("tests/integration", "tests/test_service.py", "tests/test_lists.py")
    succeed(app_python, tmp_path, *PYTEST, *backend, TEST_DATABASE_URL=postgres_url)
    succeed(app_python, tmp_path, "-m", "mypy")


FAULTS = {
    "limit": ("schemas/order_lines", "ge=1", "ge=0", "unit/test_order_lines"),
    "choice": ("schemas/orders", '"cancelled"]', '"canceled"]', "unit/test_orders"),
    "required": ("schemas/customers", "name: Line =", "name: Line | None =", "unit/test_customers"),
    "default": ("schemas/order_lines", "default=1", "default=2", "unit/test_order_lines"),
    "unique": ("models/customers", 'sa.UniqueConstraint("email"),', "", "integration/test_customers"),
    "foreign key": ("database", "foreign_keys = ON", "foreign_keys = OFF", "test_service"),
    "on delete": ("models/order_lines", ', ondelete="CASCADE"', "", "integration/test_order_lines"),
    "formula": ("models/order_lines", '"quantity") *', '"quantity") +', "integration/test_order_lines"),
    "copy": ("rules", "given or not change.touches(*link.pairs)", "True", "integration/test_order_lines"),
    "transition": ("routes/orders", '["completed"]', '["completed", "new"]', "integration/test_orders"),
    "ordered": ("routes/invoices", 'Ordered("issue_date", "due_date"),', "", "integration/test_invoices"),
    "lines": (
        "saving",
        "self.delete(line)",
        "self.delete(line); self.session.commit()",
        "integration/test_orders",
    ),
    "many": ("saving", "linked.keys() - chosen.keys()", "()", "integration/test_customers"),
    "secret": ("schemas/customers", "(Summary):", "(Summary):\n    pin: str", "integration/test_customers"),
    "role": ("auth/access", '("editor", "admin")', '("viewer", "editor", "admin")', "test_login"),
}


@pytest.fixture(scope="module")
def every_rule(tmp_path_factory, app_python):
    """A CRM with each kind of rule, whose tests pass."""
    keys = catalogue.complete(["customer", "product", "order", "invoice", "tag"])
    entities = {x: catalogue.entries()[x].entity(keys).model_dump(exclude_defaults=True) for x in keys}
    entities["customer"]["fields"] |= {"pin": {"secret": True}, "tags": {"many": "tag"}}
    folder = tmp_path_factory.mktemp("rules")
    write_project(Spec.model_validate({"name": "Rules", "entities": entities}), folder)
    succeed(app_python, folder, "-B", *PYTEST, *{f"tests/{x[3]}.py" for x in FAULTS.values()})
    return folder


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_fault_fails_the_apps_tests(app_python, every_rule, kind):
    module, right, wrong, tests = FAULTS[kind]
    file = every_rule / f"backend/{module}.py"
    source = file.read_text()
    assert right in source
    file.write_text(source.replace(right, wrong))
    try:
        done = run(app_python, every_rule, "-B", *PYTEST, "-x", f"tests/{tests}.py")
    finally:
        file.write_text(source)
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert "1 failed" in done.stdout


def test_the_default_of_a_secret_is_not_in_the_open_api_description(app_python, tmp_path):
    write_project(AWKWARD, tmp_path)
    code = "from backend.main import app; print(app.openapi())"
    described = subprocess.run(
        [app_python, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "'password'" in described.stdout and "first-secret" not in described.stdout
